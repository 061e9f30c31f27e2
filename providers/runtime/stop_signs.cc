#include "providers/runtime/stop_signs.h"

#include <fmt/format.h>

#include <csignal>
#include <future>

#include "base/os/files.h"
#include "base/rpc/client.h"
#include "protos/methods.h"
#include "providers/cgroup/pins.h"

namespace berth {
namespace {

template <typename Visit>
void for_each_running_container(const RuntimeReading& listing, const Visit& visit) {
  for (const RuntimePod& pod : listing.pods) {
    for (const RuntimeContainer& container : pod.containers) {
      if (container.state == ContainerState::kRunning) visit(container);
    }
  }
}

bool has_pending_stop_signal(const std::string& process_status) {
  constexpr std::uint64_t kStopSignals = (1U << (SIGTERM - 1U)) | (1U << (SIGKILL - 1U));
  constexpr std::string_view kPending = "ShdPnd:";
  return std::ranges::any_of(split(process_status, '\n'), [&](std::string_view line) {
    return line.starts_with(kPending) &&
           (parse_number<std::uint64_t>(line.substr(kPending.size()), 16).value_or(0) &
            kStopSignals) != 0;
  });
}

}  // namespace

std::set<std::string> find_signalled_containers(const HostRoot& root,
                                                const RuntimeReading& listing) {
  std::set<std::string> ids;
  const auto tree = CgroupTree::find(root);
  if (!tree.ok()) return ids;
  for_each_running_container(listing, [&](const RuntimeContainer& container) {
    if (container.cgroup.empty()) return;
    const std::vector<int> pids = read_processes(*tree, container.cgroup);
    if (!pids.empty() &&
        has_pending_stop_signal(
            read_attribute(root.path(fmt::format("/proc/{}/status", pids.front()))).value_or("")))
      ids.insert(container.id);
  });
  return ids;
}

std::set<std::string> find_locked_containers(const RuntimeReading& listing,
                                             const std::stop_token& stop) {
  std::set<std::string> ids;
  const auto client = rpc::Client::connect(listing.socket, {.max_reply_bytes = kMiB, .stop = stop});
  if (!client.ok()) return ids;
  std::map<std::string, std::future<bool>> waits;
  for_each_running_container(listing, [&](const RuntimeContainer& container) {
    const auto timed_out = std::make_shared<std::promise<bool>>();
    waits[container.id] = timed_out->get_future();
    runtime::v1::UpdateContainerResourcesRequest request;
    request.set_container_id(container.id);
    (*client)->start(methods::cri::kUpdateContainerResources, request, std::chrono::seconds(1),
                     [timed_out](const auto& reply) {
                       timed_out->set_value(absl::IsDeadlineExceeded(reply.status()));
                     });
  });
  for (auto& [id, timed_out] : waits) {
    if (timed_out.get()) ids.insert(id);
  }
  return ids;
}

}  // namespace berth
