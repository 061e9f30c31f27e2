#pragma once

#include <string>
#include <vector>

#include "agent/reconcile/node_view.h"

namespace berth {

// A container with exclusive CPUs, or a pod for those of its pod-level CPUs that no container has.
struct CpuHolder {
  const PodView* pod = nullptr;
  const ContainerView* container = nullptr;
  CpuSet cpus;

  [[nodiscard]] std::string name() const {
    return pod->ref.str() + (container != nullptr ? '/' + container->name : "");
  }
  // As in NoiseReading.
  [[nodiscard]] std::string noise_key() const { return ref_of(*pod, container).str(); }
  // The PCI addresses of the devices that it holds.
  [[nodiscard]] std::set<std::string> devices() const;
  [[nodiscard]] bool known_to_run() const {
    return container != nullptr ? container->running() : pod->state == PodState::kRunning;
  }
};

// Covers the active pods, including those that are unconfirmed since a kubelet restart.
std::vector<CpuHolder> cpu_holders(const NodeView& view);

// Finds who holds some CPUs without going through all holders. It keeps only the first few holders
// of each CPU, so that a look-up stays cheap even if thousands of pods claim one.
class HoldersByCpu {
 public:
  // The holder must outlive this.
  void add(const CpuHolder& holder);
  // Each once, in the order in which they were added.
  [[nodiscard]] std::vector<const CpuHolder*> of(const CpuSet& cpus) const;
  // Whether of() leaves some out.
  [[nodiscard]] bool has_more(const CpuSet& cpus) const { return cpus.intersects(crowded_); }

 private:
  std::vector<const CpuHolder*> holders_;
  std::vector<std::vector<std::size_t>> by_cpu_;  // Positions in holders_.
  CpuSet crowded_;
};

// "ns/a/main, ns/b/main and others". It names only the first few.
std::string name_holders(const std::vector<const CpuHolder*>& holders, bool has_more);

inline constexpr const char* kEmptyPoolRemedy =
    "Delete or shrink a pod that has exclusive CPUs, so that some go back to the shared pool. To "
    "keep "
    "some there, run a Burstable pod that requests them.";

}  // namespace berth
