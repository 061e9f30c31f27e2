#pragma once

#include <string>

#include "qrm/engine.h"

namespace berth::qrm {

// Admits pods as a node does on which Berth enforces. The kubelet, whose CPU policy is none, admits
// the pod and chooses its devices. Only then does Berth's policy place CPUs and memory beside them.
class KubeletFirst {
 public:
  // `kubelet` is a `static` section for the node's kubelet. `cpu_resource` is the name under which
  // Berth offers CPU tokens, or empty. The inventory has no tokens.
  static absl::StatusOr<KubeletFirst> make(Section kubelet,
                                           std::shared_ptr<const Topology> topology,
                                           Inventory inventory, const std::string& cpu_resource);

  // As Engine::plan().
  Decision plan(const Engine& berth, const PodSpec& pod, State& state, Plugins* plugins) const;
  // For a pod that plan() has refused: books its devices, if it was only Berth's policy that
  // refused, and tells whether it was.
  bool keep_devices(const Engine& berth, const PodSpec& pod, State& state) const;
  // It has every resource that a pod may request, the tokens too.
  [[nodiscard]] const Machine& machine() const { return kubelet_.machine(); }

 private:
  KubeletFirst(Engine kubelet, std::string cpu_resource, bool aligns)
      : kubelet_(std::move(kubelet)), cpu_resource_(std::move(cpu_resource)), aligns_(aligns) {}

  [[nodiscard]] State as_the_kubelet_sees(const Engine& berth, const State& state) const;
  [[nodiscard]] std::string why_not_steered(const PodSpec& pod) const;

  Engine kubelet_;
  std::string cpu_resource_;
  bool aligns_;  // Its topology policy is not none.
};

// Whether one of the decision's containers has a device on none of its CPUs' NUMA nodes.
bool has_distant_device(const Machine& machine, const Decision& decision);

}  // namespace berth::qrm
