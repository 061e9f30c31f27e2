#include "providers/noise/noise_meter.h"

#include <algorithm>

#include "base/os/files.h"
#include "base/os/waiter.h"
#include "providers/noise/host_tuning.h"
#include "providers/pci/interrupts.h"

namespace berth {
namespace {

using namespace std::chrono_literals;

constexpr Duration kShortestInterval = 1s;
constexpr std::size_t kAllThreads = SIZE_MAX;

bool has_lost_time(const ContainerNoise& noise, const NoiseQuestion& question) {
  return noise.lost_share() > 0 && noise.lost_share() >= question.least_lost_share;
}

// Whether it would have, if all of its average loss were on one CPU. Its threads then tell.
bool may_have_lost_time(const ContainerNoise& noise, const NoiseQuestion& question) {
  return noise.lost_share() > 0 &&
         noise.lost_share() * noise.cpus.size() >= question.least_lost_share;
}

// Whether a search would find nothing that matters.
bool is_explained(const ContainerNoise& noise) {
  return noise.cause == NoiseCause::kOtherTasks &&
         2 * noise.unattributed_per_second <= noise.foreign_arrivals_per_second.value_or(0);
}

void note_what_is_missing(const NoiseSample& sample, NoiseReading& reading) {
  if (!reading.has_interrupt_counts) reading.missing.insert("/proc/stat, for interrupts and steal");
  if (sample.arrivals.empty()) reading.missing.insert("/proc/schedstat, for foreign arrivals");
  for (const auto& [name, target] : sample.targets) {
    if (target.cgroup.empty()) reading.missing.insert("containers' cgroups, for their waits");
    if (target.hides_threads)
      reading.missing.insert("the host's PIDs, for foreign arrivals and who they are");
    if (target.hides_threads && !target.waited_seconds)
      reading.missing.insert("cpu.pressure, for containers' waits");
    reading.has_waits = reading.has_waits || target.waited_seconds || target.threads;
  }
}

}  // namespace

NoiseSample NoiseMeter::sample(const NoiseQuestion& question, std::size_t thread_budget) const {
  return take_noise_sample(root_, tree_ ? &*tree_ : nullptr, question.targets, watched_,
                           thread_budget);
}

void NoiseMeter::search_if_due(const NoiseQuestion& question,
                               const std::set<std::string>& disturbed, int cost_factor) {
  const TimePoint now = Clock::now();
  if (!tree_ || disturbed.empty() || now < searched_at_ + cost_factor * search_took_) return;
  std::vector<const NoiseTarget*> targets;
  for (const NoiseTarget& target : question.targets) {
    if (disturbed.contains(target.name)) targets.push_back(&target);
  }
  suspects_.search(*tree_, targets, question);
  const TimePoint was_due = searched_at_ + cost_factor * search_took_;
  // The thread may have waited for a CPU meanwhile, which must not put the next search off for
  // long.
  search_took_ = std::min<Duration>(Clock::now() - now, 500ms);
  // After a calm time, three searches may come in a row, so that a new intruder is named soon.
  searched_at_ = std::max(was_due, now - 2 * cost_factor * search_took_);
}

void NoiseMeter::add_interrupts(const NoiseTarget& target, const std::vector<NoisyInterrupt>& all,
                                ContainerNoise& noise) const {
  constexpr std::size_t kMostNamed = 8;
  std::vector<NoisyInterrupt> own;
  std::ranges::copy_if(all, std::back_inserter(own),
                       [&](const NoisyInterrupt& one) { return target.cpus.contains(one.cpu); });
  noise.interrupts_per_second = 0;
  for (const NoisyInterrupt& one : own) *noise.interrupts_per_second += one.per_second;
  if (noise.interrupts_per_second < kFrequentInterrupts && noise.cause == NoiseCause::kNone) return;

  std::set<int> of_its_devices;
  for (const std::string& address : target.devices)
    std::ranges::copy(interrupts_of_device(root_, address),
                      std::inserter(of_its_devices, of_its_devices.end()));
  for (NoisyInterrupt& one : own) one.is_own = of_its_devices.contains(one.number);
  // Each kind has its own bound, so that neither crowds out the other.
  std::map<bool, std::size_t> named;
  std::ranges::sort(
      own, {}, [](const NoisyInterrupt& one) { return std::pair(one.is_own, -one.per_second); });
  for (NoisyInterrupt& one : own) {
    if (one.per_second < 1 || named[one.is_own]++ >= kMostNamed) continue;
    one.name = name_of_interrupt(root_, one.number);
    one.is_managed = is_managed_interrupt(root_.path("/proc/irq"), one.number);
    noise.interrupts.push_back(std::move(one));
  }
}

NoiseReading NoiseMeter::compare_with(const NoiseSample& end, const NoiseQuestion& question) {
  NoiseReading reading{.has_interrupt_counts = !end.stat.interrupts.empty()};
  note_what_is_missing(end, reading);
  std::vector<std::pair<const NoiseTarget*, MeasuredNoise>> all;
  CpuSet exclusive;
  CpuSet with_loss;
  disturbed_.clear();
  watched_.clear();
  for (const NoiseTarget& target : question.targets) {
    std::optional<MeasuredNoise> measured =
        begin_ ? noise_between(*begin_, end, target.name) : std::nullopt;
    if (!measured) continue;
    exclusive |= target.cpus;
    if (may_have_lost_time(measured->noise, question)) watched_.insert(target.name);
    if (has_lost_time(measured->noise, question)) {
      disturbed_.insert(target.name);
      with_loss |= target.cpus;
    }
    all.emplace_back(&target, *std::move(measured));
  }
  const std::vector<NoisyTask> suspects = suspects_.take_activity(with_loss);
  if (all.empty()) return reading;
  const bool counts_interrupts = reading.has_interrupt_counts && !begin_->stat.interrupts.empty();
  const auto interrupts = interrupts_.between(begin_->stat.interrupts, end.stat.interrupts,
                                              to_seconds(end.time - begin_->time), exclusive);
  std::optional<HostTuning> host;
  for (auto& [target, measured] : all) {
    if (disturbed_.contains(target->name)) {
      attribute_loss(suspects, measured);
      if (!host) host.emplace(root_);
      measured.noise.host_tuning = host->weaknesses_for(target->cpus);
    }
    if (counts_interrupts) add_interrupts(*target, interrupts, measured.noise);
    reading.containers[target->name] = std::move(measured.noise);
  }
  return reading;
}

NoiseReading NoiseMeter::measure_for(const NoiseQuestion& question, Duration length,
                                     const std::stop_token& stop) {
  if (auto found = CgroupTree::find(root_); found.ok()) tree_ = *std::move(found);
  begin_ = sample(question, kAllThreads);
  const TimePoint end = begin_->time + length;
  const Waiter waiter;
  // A thread is a suspect only while its last CPU is one of these, so one look would miss many.
  const Duration step = std::min<Duration>(length / 4, 500ms);
  for (TimePoint next = begin_->time + step; next < end && !stop.stop_requested(); next += step) {
    waiter.wait_until(stop, next);
    const NoiseSample so_far = sample(question, 0);
    std::set<std::string> disturbed;
    for (const NoiseTarget& target : question.targets) {
      if (may_have_lost_time(noise_between(*begin_, so_far, target.name)->noise, question))
        disturbed.insert(target.name);
    }
    search_if_due(question, disturbed, 4);
  }
  while (Clock::now() < end && !stop.stop_requested()) waiter.wait_until(stop, end);
  NoiseSample last = sample(question, kAllThreads);
  last_ = compare_with(last, question);
  begin_ = std::move(last);
  return last_;
}

NoiseReading NoiseMeter::read(const NoiseQuestion& question, const std::stop_token& stop) {
  // At about 10 microseconds for each thread. A search may take a five-hundredth of the time.
  constexpr std::size_t kThreadsOfQuietContainers = 600;
  constexpr int kSearchCostFactor = 500;
  const bool has_counters = exists(root_.path("/proc/stat"));
  if (question.targets.empty()) {
    *this = NoiseMeter(root_);
    return {.has_interrupt_counts = has_counters, .has_waits = true};
  }
  // A command that runs without an agent reads only once.
  if (!begin_ && has_counters) return measure_for(question, kShortestInterval, stop);
  // The question may be new, so the last reading is no answer to it.
  if (begin_) Waiter().wait_until(stop, begin_->time + kShortestInterval);
  if (auto found = CgroupTree::find(root_); found.ok()) tree_ = *std::move(found);
  NoiseSample end = sample(question, kThreadsOfQuietContainers);
  last_ = compare_with(end, question);
  // One that has only now lost time may have had its threads left out.
  const bool lacks_threads = std::ranges::any_of(watched_, [&](const std::string& name) {
    return !end.targets.at(name).threads && !end.targets.at(name).hides_threads;
  });
  begin_ = lacks_threads ? sample(question, kThreadsOfQuietContainers) : std::move(end);
  std::set<std::string> unexplained = disturbed_;
  std::erase_if(unexplained,
                [&](const std::string& name) { return is_explained(last_.containers.at(name)); });
  search_if_due(question, unexplained, kSearchCostFactor);
  return last_;
}

}  // namespace berth
