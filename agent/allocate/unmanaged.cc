#include "agent/allocate/unmanaged.h"

#include <fmt/format.h>

#include <algorithm>

#include "agent/allocate/allocation_details.h"

namespace berth::allocate {
namespace {

constexpr std::size_t kMostRemembered = 256;

// Under its Static memory policy, it is the kubelet that sets the memory nodes.
bool has_stored_cpuset(const Ledger& ledger, const RuntimeSpec& container) {
  return !container.stored.cpus.empty() ||
         (!container.stored.mems.empty() && ledger.options().may_pin_memory);
}

// Whether an earlier run of Berth, whose ledger is lost, can have left the container as it is.
bool may_be_berths_pin(const Ledger& ledger, const ContainerRequest& request) {
  const qrm::Engine& engine = ledger.engine();
  const CpuSet& reserved = ledger.machine().reserved;
  const RuntimeSpec& runtime = request.runtime;
  if (runtime.stored.cpus.empty()) return false;
  if (runtime.stored.cpus.intersects(reserved) || runtime.quota < 0 || request.has_gpu_hook ||
      recover_allocation(engine, ledger.state(), request))
    return true;
  // A pool that lacks the reserved CPUs may have been any set.
  qrm::State alone;
  engine.plan(request.pod, alone);
  return std::ranges::any_of(engine.pools(alone),
                             [&](const auto& pool) { return !pool.second.intersects(reserved); });
}

Finding unmanaged(ContainerRef container, std::string message, std::string remedy) {
  return {.kind = "container_unmanaged",
          .subject = std::move(container),
          .message = std::move(message),
          .remedy = std::move(remedy)};
}

}  // namespace

bool UnmanagedFilter::holds_back(Ledger& ledger, const ContainerRequest& request, TimePoint now) {
  const RuntimeSpec& container = request.runtime;
  if (has_stored_cpuset(ledger, container)) {
    ledger.add_foreign({.container = container.ref, .cpus = container.stored.cpus}, now);
    return true;
  }
  // If a plugin that is called after Berth sets a cpuset too, the runtime fails the creation and
  // tells neither plugin why. All that shows is an attempt that never came to PostCreateContainer.
  // Creations fail for other causes too, so only every second attempt goes without an adjustment.
  // With a GPU hook it is every third, since such a container cannot be pinned afterwards.
  Ledger::Entry* earlier = ledger.find(container.ref);
  int failures = 0;
  if (earlier != nullptr)
    failures = earlier->failed_creations =
        earlier->awaits_creation ? earlier->failed_creations + 1 : 0;
  const int cycle = request.has_gpu_hook && !ledger.options().update_gpu_containers ? 3 : 2;
  const bool suspects_later_plugin =
      failures % cycle == cycle - 1 || std::ranges::any_of(ledger.foreign(), [](const auto& item) {
        return item.second.cpuset.is_set_after_berth;
      });
  if (!suspects_later_plugin && runs_in_own_cgroups(container.handler)) return false;
  held_back_.push_front({.container_id = container.ref.id,
                         .handler = container.handler,
                         .suspects_later_plugin = suspects_later_plugin});
  if (held_back_.size() > kMostRemembered) held_back_.pop_back();
  return true;
}

bool UnmanagedFilter::finds_foreign_cpuset(Ledger& ledger, const ContainerRequest& request,
                                           TimePoint listed_at, bool may_predate_ledger) const {
  const RuntimeSpec& container = request.runtime;
  if (ledger.is_foreign(container.ref)) return true;
  if (!has_stored_cpuset(ledger, container) || ledger.find_attempt(container.ref) != nullptr)
    return false;
  const HeldBack* held_back = find_held_back(container);
  const bool may_be_berths =
      may_predate_ledger || ledger.recently_released(container.ref) != nullptr;
  if (held_back == nullptr && may_be_berths && may_be_berths_pin(ledger, request)) return false;
  ledger.add_foreign(
      {.container = container.ref,
       .cpus = container.stored.cpus,
       .is_set_after_berth = held_back != nullptr && held_back->suspects_later_plugin},
      listed_at);
  return true;
}

std::string UnmanagedFilter::handler_of(const RuntimeSpec& container) const {
  const HeldBack* held_back = find_held_back(container);
  return held_back != nullptr ? held_back->handler : container.handler;
}

// One container with a cgroup outweighs any without, which may just have been exiting.
void UnmanagedFilter::saw_cgroup(const std::string& handler, bool has_cgroup) {
  if (has_cgroups_.size() < kMostRemembered) has_cgroups_[handler] |= has_cgroup;
}

bool UnmanagedFilter::runs_in_own_cgroups(const std::string& handler) const {
  const HandlerKind kind = kind_of_handler(handler);
  if (kind == HandlerKind::kSandbox) return false;
  const auto seen = has_cgroups_.find(handler);
  return seen != has_cgroups_.end() ? seen->second : kind == HandlerKind::kHost;
}

const UnmanagedFilter::HeldBack* UnmanagedFilter::find_held_back(
    const RuntimeSpec& container) const {
  const auto found = std::ranges::find(held_back_, container.ref.id, &HeldBack::container_id);
  return found == held_back_.end() ? nullptr : &*found;
}

Finding sandboxed_finding(ContainerRef container, const std::string& handler) {
  return unmanaged(std::move(container),
                   fmt::format("It is left alone, with its quota, since it runs in a sandbox "
                               "(handler {}). It may use any CPU, exclusive ones too.",
                               handler),
                   "Keep sandboxed pods off the nodes where CPUs must be exclusive.");
}

Finding no_cgroup_finding(ContainerRef container) {
  return unmanaged(
      std::move(container),
      "It is left alone, since the cgroup that the runtime names for it is missing or "
      "has no process. It may use CPUs that are exclusive to others.",
      "If its pod is in a sandbox, such as gVisor or Kata, that is expected. Otherwise "
      "give the kubelet and the runtime the same cgroup driver.");
}

Finding foreign_cpuset_finding(const ForeignCpuset& foreign) {
  return unmanaged(
      foreign.container,
      fmt::format(
          "It is left alone, since something else has set its {}.{}",
          foreign.cpus.empty() ? "memory's NUMA nodes" : "cpuset to " + name_cpus(foreign.cpus),
          foreign.is_set_after_berth
              ? " That plugin is called after Berth, and a container that both adjust is "
                "not created. So while this one runs, Berth pins new containers only after "
                "they start."
              : ""),
      "Let one NRI plugin set cpusets on a node, and then restart the container.");
}

}  // namespace berth::allocate
