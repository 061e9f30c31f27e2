#pragma once

#include <map>
#include <string>
#include <vector>

#include "demo/machine.h"
#include "demo/simulated_kubelet.h"
#include "demo/simulated_runtime.h"
#include "model/dra.h"

namespace berth::demo {

// A pod with one container, "main".
struct PodPlan {
  std::string namespace_name;
  std::string name;
  CpuSet cpus;
  int node = 0;  // Where its memory is. That is pinned if it has CPUs.
  std::vector<int> gpus;
  std::vector<int> vfs;
  int throttled_periods = 0;  // Of a thousand.
};

// A whole made-up node in a folder, which serves as the agent's host root: a kubelet and a runtime
// on their usual sockets, and the files that they, the kernel and a GPU driver would keep.
class SimulatedNode {
 public:
  SimulatedNode(std::string root, const Machine& machine);

  // Writes the machine and the pods so far, and starts both servers.
  absl::Status start();
  // add() and remove() take effect at start() or publish(). A pod added again gets a new UID.
  void add(const PodPlan& plan);
  void remove(const std::string& name);
  // Writes the changes in the order of a real node: the kubelet's checkpoint comes last, and
  // signals the change.
  absl::Status publish();

  [[nodiscard]] const Machine& machine() const { return machine_; }
  [[nodiscard]] const std::string& root() const { return root_; }
  [[nodiscard]] std::string topology_file() const { return root_ + "/topology.xml"; }
  [[nodiscard]] std::string cgroup_of(const std::string& pod) const;
  [[nodiscard]] std::string cgroup_directory(const std::string& pod) const;
  [[nodiscard]] int pid_of(const std::string& pod) const;
  SimulatedKubelet& kubelet() { return kubelet_; }
  SimulatedRuntime& runtime() { return runtime_; }

  // Set it before start(). Each pod then has its devices through one DRA claim, and no plugin
  // offers any.
  bool uses_dra = false;

 private:
  struct Running {
    PodPlan plan;
    int serial = 0;
    CpuSet cpuset;  // As last written; empty before that.

    [[nodiscard]] std::string uid() const;
    [[nodiscard]] std::string container_id() const;
    [[nodiscard]] std::string cgroups_path() const;
  };

  [[nodiscard]] PreparedClaim claim_of(const Running& pod) const;
  [[nodiscard]] std::string cdi_spec_path(const Running& pod) const;
  [[nodiscard]] absl::Status write_claims() const;
  [[nodiscard]] absl::Status write_machine() const;
  absl::Status write_container(Running& pod, const CpuSet& shared) const;
  [[nodiscard]] podresources::AllocatableResourcesResponse allocatable() const;
  [[nodiscard]] podresources::ListPodResourcesResponse list() const;
  [[nodiscard]] RuntimeReading runtime_pods() const;

  std::string root_;
  Machine machine_;
  std::map<std::string, Running> pods_;
  std::vector<std::string> leftovers_;  // Of removed pods.
  int serials_ = 0;
  SimulatedKubelet kubelet_;
  SimulatedRuntime runtime_;
};

}  // namespace berth::demo
