#include "agent/placement/release.h"

#include <algorithm>

#include "agent/placement/gate.h"
#include "agent/placement/retry.h"
#include "base/os/unix_socket.h"
#include "base/status.h"
#include "providers/cgroup/pins.h"
#include "providers/ledger/ledger.h"
#include "providers/runtime/runtime_control.h"

namespace berth {
namespace {

Pin unpinned(const Placement& placed, const std::optional<Pin>& actual, const Topology& topology,
             bool manages_memory) {
  Pin pin{.cpus = topology.online};
  for (const NumaNode& node : topology.nodes) {
    // The kernel refuses a cpuset that names a node without memory.
    const bool has_memory = node.memory.contains("memory") && node.memory.at("memory") > 0;
    if (has_memory && manages_memory && !placed.allocation.mems.empty()) pin.mems.insert(node.id);
  }
  if (placed.lifted_quota > 0 &&
      (actual ? actual->quota == kNoQuota : !placed.allocation.cpus.empty()))
    pin.quota = placed.lifted_quota;
  return pin;
}

absl::Status send(const Placement& placed, const Pin& pin, const std::string& socket,
                  const CgroupTree& tree, RuntimeControl& runtime) {
  const auto before = read_pin(tree, placed.cgroup);
  RETURN_IF_ERROR(runtime.open(socket));
  RETURN_IF_ERROR(runtime.update({placed.allocation.owner.id, pin}));
  return read_pin(tree, placed.cgroup) == before ? absl::InternalError("its cgroup did not change")
                                                 : absl::OkStatus();
}

}  // namespace

absl::StatusOr<Descriptor> lock_ledger(const std::string& state_dir) {
  RETURN_IF_ERROR(make_directories(state_dir));
  return lock_beside(ledger_path(state_dir));
}

absl::Status mark_released(const std::string& state_dir) {
  return write_file(
      released_marker(state_dir),
      "Written by berth release --all. Remove it to let Berth pin containers again.\n",
      Durability::kSynced);
}

absl::StatusOr<v1::ReleaseResponse> undo_placements(const std::vector<Placement>& placements,
                                                    const NodeState& node, const Config& config) {
  const HostRoot root(config.host_root);
  const KubeletGate::Verdict verdict = KubeletGate(root).check(config);
  v1::ReleaseResponse response;
  PlacementReading left;
  // A kubelet that pins has set its own cpusets since.
  if (!placements.empty() && verdict.cpu_policy != "static") {
    if (!node.readings.runtime)
      return absl::UnavailableError("the container runtime does not answer");
    ASSIGN_OR_RETURN(const CgroupTree tree, CgroupTree::find(root));
    RuntimeControl runtime({});
    for (const Placement& placed : placements) {
      const auto actual = read_pin(tree, placed.cgroup);
      const Pin pin = unpinned(placed, actual, *node.view->topology, verdict.manages_memory);
      if (actual && satisfies(*actual, pin)) continue;
      const bool frozen = placed.frozen && !config.update_gpu_containers;
      // One that has no cgroup yet may be about to start, with its pin.
      const absl::Status status =
          frozen ? absl::OkStatus()
                 : send(placed, pin, node.readings.runtime->socket, tree, runtime);
      if (!actual) continue;
      if (status.ok()) {
        *(frozen ? response.add_to_restart() : response.add_released()) =
            placed.allocation.owner.str();
      } else {
        response.add_failed(placed.allocation.owner.str() + ": " + printable(message_of(status)));
        left.placements.push_back(placed);
      }
    }
  }
  const std::string path = ledger_path(config.state_dir);
  RETURN_IF_ERROR(left.placements.empty() ? remove_file(path) : write_ledger(path, left));
  return response;
}

absl::StatusOr<v1::ReleaseResponse> undo_ledger(const NodeState& node, const Config& config) {
  ASSIGN_OR_RETURN(const Descriptor lock, lock_ledger(config.state_dir));
  auto ledger = read_ledger(ledger_path(config.state_dir));
  if (absl::IsNotFound(ledger.status())) ledger = PlacementReading();
  if (!ledger.ok())
    return absl::DataLossError(
        message_of(ledger.status()) +
        "; run the agent in enforce mode, which rebuilds it, and release again");
  RETURN_IF_ERROR(mark_released(config.state_dir));
  return undo_placements(ledger->placements, node, config);
}

}  // namespace berth
