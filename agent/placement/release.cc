#include "agent/placement/release.h"

#include <unistd.h>

#include <algorithm>

#include "agent/placement/gate.h"
#include "agent/placement/retry.h"
#include "model/status.h"
#include "providers/cgroup/pins.h"
#include "providers/ledger/ledger.h"
#include "providers/os/unix_socket.h"
#include "providers/runtime/runtime_control.h"

namespace berth {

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
    if (!node.runtime) return absl::UnavailableError("the container runtime does not answer");
    ASSIGN_OR_RETURN(const CgroupTree tree, CgroupTree::find(root));
    RuntimeControl runtime(nullptr);
    // The kernel has no cpuset for a node without memory, and refuses one that names it.
    Pin wide{.cpus = node.view->topology->online};
    for (const NumaNode& one : node.view->topology->nodes) {
      if (one.memory.contains("memory") && one.memory.at("memory") > 0) wide.mems.insert(one.id);
    }
    for (const Placement& placed : placements) {
      Pin pin{.cpus = wide.cpus,
              .mems = placed.grant.mems.empty() || !verdict.manages_memory ? NodeSet() : wide.mems};
      const auto actual = read_pin(tree, placed.cgroup);
      if (placed.lifted_quota > 0 &&
          (actual ? actual->quota == kNoQuota : !placed.grant.cpus.empty()))
        pin.quota = placed.lifted_quota;
      if (actual && satisfies(*actual, pin)) continue;
      if (placed.frozen && !config.update_gpu_containers) {
        if (actual) response.add_to_restart(placed.title());
        continue;
      }
      // One that has no cgroup yet may be about to start, with its pin.
      absl::Status status = runtime.open(node.runtime->socket);
      if (status.ok()) status = runtime.update({placed.container_id, pin});
      if (!actual) continue;
      if (const auto after = read_pin(tree, placed.cgroup); status.ok() && after == actual)
        status = absl::InternalError("its cgroup did not change");
      if (status.ok()) {
        response.add_released(placed.title());
      } else {
        response.add_failed(placed.title() + ": " + printable(message_of(status)));
        left.placements.push_back(placed);
      }
    }
  }
  const std::string path = ledger_path(config.state_dir);
  if (!left.placements.empty()) RETURN_IF_ERROR(write_ledger(path, left));
  if (left.placements.empty() && ::unlink(path.c_str()) != 0 && errno != ENOENT)
    return errno_status(path);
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
