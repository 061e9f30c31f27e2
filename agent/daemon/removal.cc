#include "agent/daemon/removal.h"

#include <unistd.h>

#include "agent/daemon/allocator_thread.h"
#include "agent/daemon/interrupt_thread.h"
#include "agent/daemon/read_once.h"
#include "agent/history/history_keeper.h"
#include "agent/plugins/device/device_plugin.h"
#include "agent/plugins/external/plugin_host.h"
#include "agent/publish/kept_labels.h"
#include "agent/publish/publisher.h"
#include "agent/serve/servers.h"
#include "base/os/unix_socket.h"
#include "base/status.h"
#include "providers/ledger/ledger.h"

namespace berth {
namespace {

// Removes files by name, since state_dir may hold other things too.
absl::Status remove_own_files(const Config& config) {
  const std::string socket = config.socket_path();
  std::vector<std::string> sockets = device_plugin_sockets(HostRoot(config.host_root));
  sockets.insert(sockets.end(), {fresh_socket_beside(socket), read_only_socket_beside(socket),
                                 socket, config.control_socket_path()});
  if (!config.plugin_dir.empty()) sockets.push_back(plugin_host_socket(config.plugin_dir));
  absl::Status status;
  for (const std::string& path : sockets) status.Update(remove_stale_socket(path));

  const std::string ledger = ledger_path(config.state_dir);
  status.Update(remove_file(publish::kept_labels_path(config.state_dir)));
  status.Update(history::remove_history(config.state_dir));
  // If the ledger still exists, some containers are still pinned, so its companion files stay.
  if (!exists(ledger)) {
    for (const std::string& path : {damaged_ledger_path(config.state_dir), lock_path_of(ledger),
                                    release_marker_path(config.state_dir)})
      status.Update(remove_file(path));
  }
  // A folder is removed only if it is empty and is not a mount point.
  for (const std::string& folder :
       {parent_of(fresh_socket_beside(socket)), parent_of(read_only_socket_beside(socket)),
        config.state_dir + "/pod-resources", config.plugin_dir, config.state_dir})
    ::rmdir(folder.c_str());
  return status;
}

}  // namespace

absl::StatusOr<Removal> remove_from_node(const Config& config) {
  absl::Status agent = probe_socket(config.socket_path());
  if (agent.ok())
    return absl::FailedPreconditionError(
        "an agent is running at " + config.socket_path() +
        "; stop it first, as with 'systemctl disable --now berth'");
  if (!absl::IsNotFound(agent)) return agent;
  const bool has_pins = exists(ledger_path(config.state_dir));
  ASSIGN_OR_RETURN(const NodeState node_state,
                   read_once(config, has_pins ? ReadScope::kPods : ReadScope::kHardware));

  Removal removal;
  const auto note = [&](const absl::Status& status) {
    if (!status.ok()) removal.failures.push_back(message_of(status));
  };
  if (has_pins) {
    const auto undone = release_without_agent(config, node_state);
    note(undone.status());
    removal.containers = undone.value_or(v1::ReleaseResponse());
    // A ledger that could not be removed is something left behind.
    for (std::string& warning : *removal.containers.mutable_warnings())
      removal.failures.push_back(std::move(warning));
    removal.containers.clear_warnings();
  }
  release_interrupts(config, false, removal.containers);
  note(publish::withdraw_all(config, node_state));
  note(remove_own_files(config));
  return removal;
}

}  // namespace berth
