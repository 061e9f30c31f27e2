#include "agent/actuate/cri_control.h"

#include <numa.h>

#include <limits>
#include <mutex>

#include "base/status.h"
#include "protos/methods.h"
#include "providers/cgroup/pins.h"
#include "providers/cgroup/usage.h"

namespace berth {
namespace {

using namespace std::chrono_literals;

// A change of memory nodes returns only when the pages have moved.
constexpr Duration kLongestUpdate = 30s;

// Only cgroup v1 needs this: v2 moves the pages itself.
void migrate_pages(const CgroupTree& tree, const std::string& cgroup, const NodeSet& from,
                   const NodeSet& to) {
  const auto to_mask = [](const NodeSet& nodes) {
    std::unique_ptr<bitmask, decltype(&numa_bitmask_free)> mask(numa_allocate_nodemask(),
                                                                numa_bitmask_free);
    for (const int node : nodes) numa_bitmask_setbit(mask.get(), node);
    return mask;
  };
  const auto sources = to_mask(from - to);
  const auto targets = to_mask(to);
  // It fails for a process that has ended, and pages that stay show as remote_memory.
  for (const int pid : read_processes(tree, cgroup))
    numa_migrate_pages(pid, sources.get(), targets.get());
}

// Under systemd, crun up to 1.21 multiplies a negative quota by a million as an unsigned number,
// and -1 then throttles the container to 1% of a CPU. This value wraps round to kUnreachableCpus
// there, and means no quota everywhere else. A positive one would not do: the kubelet copies it
// into the Pod's status, where a ResourceQuota charges it to the namespace.
std::int64_t no_quota_for_crun(std::int64_t period) {
  constexpr auto kWrapsAt =
      static_cast<std::int64_t>(std::numeric_limits<std::uint64_t>::max() / 1'000'000);
  return (kUnreachableCpus * period) - kWrapsAt;
}

}  // namespace

struct CriControl::Mailbox {
  std::function<void()> on_finished;
  std::mutex mutex;
  std::vector<FinishedUpdate> finished;
};

CriControl::CriControl(HostRoot root, std::stop_token stop, std::function<void()> on_finished)
    : root_(std::move(root)), stop_(std::move(stop)), mailbox_(std::make_shared<Mailbox>()) {
  mailbox_->on_finished = std::move(on_finished);
}

const CgroupTree* CriControl::cgroups() {
  if (!cgroups_) {
    if (auto found = CgroupTree::find(root_); found.ok()) cgroups_ = *std::move(found);
  }
  return cgroups_ ? &*cgroups_ : nullptr;
}

std::optional<Pin> CriControl::read_pin(const std::string& cgroup) {
  return cgroups() != nullptr ? berth::read_pin(*cgroups_, cgroup) : std::nullopt;
}

std::optional<std::int64_t> CriControl::read_quota(const std::string& cgroup) {
  return cgroups() != nullptr ? berth::read_quota(*cgroups_, cgroup) : std::nullopt;
}

std::optional<std::uint64_t> CriControl::read_memory_limit(const std::string& cgroup) {
  return cgroups() != nullptr ? berth::read_memory_limit(*cgroups_, cgroup) : std::nullopt;
}

std::optional<Throttling> CriControl::read_throttling(const std::string& cgroup) {
  return cgroups() != nullptr ? berth::read_throttling(cgroups_->directory("cpu", cgroup))
                              : std::nullopt;
}

absl::Status CriControl::connect(const std::string& runtime_socket) {
  ASSIGN_OR_RETURN(const Endpoint endpoint, first_endpoint({runtime_socket}));
  if (std::exchange(endpoint_, endpoint) != endpoint) client_.reset();
  if (client_) return absl::OkStatus();
  ASSIGN_OR_RETURN(client_,
                   rpc::Client::connect(runtime_socket, {.max_reply_bytes = kMiB, .stop = stop_}));
  return absl::OkStatus();
}

void CriControl::start_update(const Update& update, const std::string& cgroup, const Pin& before) {
  const Pin& pin = update.pin;
  if (cgroups() != nullptr && cgroups_->is_v1() && !pin.mems.empty() &&
      !pin.mems.includes(before.mems))
    migrations_[update.container_id] = [tree = *cgroups_, cgroup, from = before.mems,
                                        to = pin.mems] { migrate_pages(tree, cgroup, from, to); };
  runtime::v1::UpdateContainerResourcesRequest request;
  request.set_container_id(update.container_id);
  request.mutable_on_linux()->set_cpuset_cpus(pin.cpus.str());
  request.mutable_on_linux()->set_cpuset_mems(pin.mems.str());
  if (pin.quota) {
    // Without a period, crun leaves the quota as it is.
    const std::int64_t period = cgroups() != nullptr ? read_period(*cgroups_, cgroup) : 0;
    const bool may_be_crun =
        period > 0 && (update.repeats_quota_lift ||
                       is_directory(cgroups_->directory("cpu", cgroup) + kCrunChild));
    request.mutable_on_linux()->set_cpu_period(period);
    request.mutable_on_linux()->set_cpu_quota(
        pin.quota == kNoQuota && may_be_crun ? no_quota_for_crun(period) : *pin.quota);
  }
  client_->start(methods::cri::kUpdateContainerResources, request, kLongestUpdate,
                 [mailbox = mailbox_, id = update.container_id](const auto& reply) {
                   {
                     const std::lock_guard lock(mailbox->mutex);
                     mailbox->finished.push_back({.container_id = id, .status = reply.status()});
                   }
                   mailbox->on_finished();
                 });
}

std::vector<ContainerControl::FinishedUpdate> CriControl::take_finished_updates() {
  std::unique_lock lock(mailbox_->mutex);
  std::vector<FinishedUpdate> finished = std::exchange(mailbox_->finished, {});
  lock.unlock();
  for (FinishedUpdate& update : finished) {
    // gRPC would reconnect too, but only after a back-off of up to two minutes.
    if (absl::IsUnavailable(update.status)) client_.reset();
    if (absl::IsDeadlineExceeded(update.status))
      update.status =
          absl::DeadlineExceededError("no answer within " + format_duration(kLongestUpdate));
    update.status = with_context(update.status, "UpdateContainerResources");
    if (auto migration = migrations_.extract(update.container_id); migration && update.status.ok())
      migrator_.submit(std::move(migration.mapped()));
  }
  return finished;
}

}  // namespace berth
