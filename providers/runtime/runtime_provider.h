#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "base/os/host_root.h"
#include "base/pattern.h"
#include "base/rpc/connection.h"
#include "base/rpc/entry_cache.h"
#include "model/runtime.h"
#include "providers/kubelet/kubelet_paths.h"
#include "providers/runtime/cri_lists.h"

namespace berth {

// Lists pods and containers through CRI. It never subscribes to events: containerd 1.7 and CRI-O
// before 1.28 give each event to one subscriber only, and the kubelet may be that one.
class RuntimeProvider {
 public:
  explicit RuntimeProvider(HostRoot root) : root_(std::move(root)), kubelet_(root_) {}

  // With no sockets in the options, the usual ones are tried. Gives the same pointer for as long
  // as nothing changes.
  absl::StatusOr<std::shared_ptr<const RuntimeReading>> read(
      rpc::ConnectionOptions options, const std::vector<Pattern>& annotations);

 private:
  // What a listing lacks of a container.
  struct Details {
    std::string cgroup;
    std::set<std::string> device_nodes;
  };

  absl::StatusOr<RuntimeReading> parse_lists(const std::string& sandbox_bytes,
                                             const std::string& container_bytes,
                                             const std::vector<Pattern>& annotations);
  void ask_version(const Endpoint& endpoint);
  // Returns whether every running container has been asked about.
  bool add_details(RuntimeReading& reading);

  HostRoot root_;
  KubeletPathFinder kubelet_;
  rpc::Connection connection_;
  RuntimeVersion version_;
  Endpoint version_is_of_;
  std::string answered_;                              // The socket that has listed pods.
  std::unordered_map<std::string, Details> details_;  // Of running containers, by id.
  rpc::EntryCache<runtime::v1::PodSandbox, RuntimePod> sandboxes_;
  rpc::EntryCache<runtime::v1::Container, ContainerInSandbox> containers_;

  std::shared_ptr<const RuntimeReading> reading_;  // Null unless it is complete.
  std::optional<rpc::Digest> sandboxes_digest_;
  std::optional<rpc::Digest> containers_digest_;
  std::vector<Pattern> annotations_;
};

}  // namespace berth
