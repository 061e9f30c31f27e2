#pragma once

// The truth of a simulated node, and what its kubelet, runtime and kernel would say of it.

#include <map>
#include <string>

#include "model/readings.h"
#include "protos/podresources.h"
#include "tests/support/machines.h"

namespace berth::test {

struct TruePod {
  std::string name;
  std::string uid;
  std::string container_id;
  std::int64_t created_ns = 0;
  int milli = 0;    // A whole number of CPUs makes it Guaranteed.
  std::string gpu;  // Its PCI address, if it has one.
  CpuSet promised;  // By the kubelet.
  ContainerState state = ContainerState::kCreated;
  Pin cgroup;
  Pin stored;  // By the runtime.

  [[nodiscard]] bool is_guaranteed() const { return milli % 1000 == 0; }
  [[nodiscard]] bool is_finished() const { return state == ContainerState::kExited; }
  [[nodiscard]] RuntimeSpec spec() const;
};

struct World {
  World(const Shape& shape, bool pins);

  // The kubelet admits it. Null if it has no room.
  TruePod* admit(const std::string& name, Dice& dice);
  // The container's next attempt, which is yet to start.
  void recreate(TruePod& pod);
  // A kubelet that pins moves the shared containers off what it has given out.
  void tend_shared_pool();
  [[nodiscard]] CpuSet shared_pool() const;
  // Null unless it is there and has not exited.
  TruePod* find_live(const std::string& container_id);

  // In any order, and with about `percent` of the pods.
  [[nodiscard]] podresources::ListPodResourcesResponse list(Dice& dice, int percent) const;
  [[nodiscard]] podresources::AllocatableResourcesResponse allocatable() const;
  [[nodiscard]] DeviceCheckpoint device_checkpoint() const;
  [[nodiscard]] RuntimeReading listing(Dice& dice, int percent) const;
  [[nodiscard]] KernelReading cgroups() const;

  std::shared_ptr<const Topology> topology;
  CpuSet reserved;
  bool kubelet_pins;
  RuntimeVersion runtime{"containerd", "2.1.0"};
  std::map<std::string, TruePod> pods;  // By name.
  int serial = 0;
};

}  // namespace berth::test
