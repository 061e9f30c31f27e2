#pragma once

#include <memory>
#include <optional>
#include <stop_token>

#include "agent/allocate/events.h"
#include "providers/kubelet/kubelet_files.h"
#include "providers/kubelet/kubelet_paths.h"
#include "providers/runtime/runtime_details.h"

namespace berth {

// Does the Allocator's reading of the kubelet's files and the kernel's. It blocks.
class NodeInspector {
 public:
  explicit NodeInspector(const HostRoot& root) : root_(root), paths_(root), files_(root) {}

  // `kubelet_sockets` are the config's.
  allocate::NodeInspected inspect(const allocate::InspectNode& request,
                                  const std::vector<std::string>& kubelet_sockets);

 private:
  void refresh_kubelet(const std::vector<std::string>& kubelet_sockets);

  HostRoot root_;
  KubeletPathFinder paths_;
  KubeletFiles files_;
  std::optional<Endpoint> kubelet_socket_;
  std::shared_ptr<const KubeletState> kubelet_;
};

// Does its asking of the runtime, one container after another. It blocks.
allocate::ContainersDescribed describe_containers(RuntimeDetails& runtime,
                                                  const allocate::DescribeContainers& request);

}  // namespace berth
