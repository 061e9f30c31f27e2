#pragma once

#include <functional>
#include <memory>
#include <stop_token>

#include "agent/actuate/container_control.h"
#include "base/os/host_root.h"
#include "base/os/unix_socket.h"
#include "base/os/worker.h"
#include "base/rpc/client.h"
#include "providers/cgroup/cgroup_tree.h"

namespace berth {

// Reads the host's cgroups, and updates containers through CRI. Berth never writes a cgroup file,
// since systemd would undo that.
class CriControl final : public ContainerControl {
 public:
  // `on_finished` is called on another thread when an update finishes, perhaps after this is gone.
  CriControl(HostRoot root, std::stop_token stop, std::function<void()> on_finished);

  std::optional<Pin> read_pin(const std::string& cgroup) override;
  std::optional<std::int64_t> read_quota(const std::string& cgroup) override;
  std::optional<std::uint64_t> read_memory_limit(const std::string& cgroup) override;
  std::optional<Throttling> read_throttling(const std::string& cgroup) override;
  absl::Status connect(const std::string& runtime_socket) override;
  void start_update(const Update& update, const std::string& cgroup, const Pin& before) override;
  std::vector<FinishedUpdate> take_finished_updates() override;

 private:
  struct Mailbox;

  // Null while there is none.
  const CgroupTree* cgroups();

  HostRoot root_;
  std::stop_token stop_;
  std::optional<CgroupTree> cgroups_;
  Endpoint endpoint_;
  std::unique_ptr<rpc::Client> client_;
  std::shared_ptr<Mailbox> mailbox_;
  std::map<std::string, std::function<void()>> migrations_;  // By the id of the updated container.
  Worker migrator_{"berth-migrate"};
};

}  // namespace berth
