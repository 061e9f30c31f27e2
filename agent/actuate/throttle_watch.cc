#include "agent/actuate/throttle_watch.h"

#include "base/os/files.h"

namespace berth {

void ThrottleWatch::check(const std::vector<DesiredCpuset>& cpusets, ContainerControl& control,
                          TimePoint now, std::vector<Finding>& findings) {
  using namespace std::chrono_literals;
  std::map<std::string, Sample> samples;
  const auto is_throttled = [&](const std::string& cgroup) {
    if (!samples.contains(cgroup)) {
      Sample& sample = samples[cgroup] = samples_[cgroup];
      const bool is_due = now >= sample.next_read;
      const auto counts = is_due ? control.read_throttling(cgroup) : std::nullopt;
      // A cgroup that has never had a quota counts no periods, and is read less often.
      if (counts) sample.next_read = now + (counts->periods == 0 ? 20s : 1s);
      constexpr std::uint64_t kFewestPeriods = 50;
      if (counts && (sample.taken == TimePoint() ||
                     counts->periods >= sample.counts.periods + kFewestPeriods)) {
        // In one period of twenty. A pod that uses all its CPUs brushes against its limit less
        // often.
        const bool often = 20 * (counts->throttled_periods - sample.counts.throttled_periods) >=
                           counts->periods - sample.counts.periods;
        if (often && sample.taken != TimePoint()) sample.report_until = now + 1min;
        sample.counts = *counts;
        sample.taken = now;
      }
    }
    return now < samples[cgroup].report_until;
  };
  for (const DesiredCpuset& cpuset : cpusets) {
    if (!cpuset.is_exclusive || cpuset.allocated_by != AllocatedBy::kBerth || cpuset.cgroup.empty())
      continue;
    const bool own = is_throttled(cpuset.cgroup);
    if (!is_throttled(parent_of(cpuset.cgroup)) && !own) continue;
    findings.push_back(
        {.kind = "exclusive_throttled",
         .subject = cpuset.container,
         .message = own ? "It has CPUs of its own, and is throttled by its CPU limit."
                        : "It has CPUs of its own, and is throttled by its pod's CPU limit.",
         .remedy = "Set cpuCFSQuota: false in the kubelet's config, or leave the CPU limit out and "
                   "make the container dedicated_cores by a rule."});
  }
  samples_ = std::move(samples);
}

}  // namespace berth
