#pragma once

#include <doctest/doctest.h>

#include <ostream>
#include <set>
#include <string>

#include "agent/reconcile/reconciler.h"
#include "demo/machine.h"

namespace berth::test {

using namespace std::chrono_literals;

// Readings to edit by hand, and a Reconciler on a clock of the test's own.
//
// The machine has two sockets of two NUMA nodes, each with four cores, one GPU and two RDMA
// functions. Node n has CPUs 4n to 4n+3 and their siblings, 16 higher. All are allocatable.
class Scene {
 public:
  Scene();

  // A running pod in namespace "ns" with one container, "main", whose cgroup is as assigned.
  // Its container's id is the pod's name.
  Holdings& add(const std::string& name, const std::string& cpus = "");
  void remove(const std::string& name);
  Pod& pod(const std::string& name);
  RuntimePod& runtime_pod(const std::string& name);
  // The GPU, or an RDMA function, of a node, as a plugin would give it.
  static DeviceRef gpu(int node);
  static DeviceRef nic(int node, int function = 0);

  // Lets time pass, then reads every source that is not in `silent`.
  void read(Duration after = 1s);
  void fail(Source source, Duration after = 1s);
  // "kind severity pod" for each finding after read(after), joined by "; ".
  std::string findings(Duration after = 1s);
  // The same with every hold over.
  std::string lasting();
  // The same, having checked that `berth check` finds just that in a snapshot of the scene.
  std::string lasting_and_in_snapshot();
  // The folder must be new. The snapshot has the machine as it was made, not `topology`.
  void write_snapshot(const std::string& folder) const;
  [[nodiscard]] Readings readings() const;
  [[nodiscard]] const NodeView& view() const { return *reconciler.state(now).view; }
  [[nodiscard]] std::string message() const { return view().findings.at(0).message; }

  static constexpr demo::Machine kMachine{.sockets = 2,
                                          .nodes_per_socket = 2,
                                          .cores_per_node = 4,
                                          .gpus_per_node = 1,
                                          .vfs_per_node = 2};

  Topology topology;
  KubeletReading kubelet;
  RuntimeReading runtime;
  KernelReading kernel;
  UsageReading usage;
  PciReading pci;
  GpuReading drivers;
  GpuReading nvml;
  std::optional<ApiReading> api;
  std::set<Source> silent;

  ReconcileSettings settings{.report = {.remote_memory_share = 0.25}, .max_staleness = 60s};
  Reconciler reconciler{settings};
  TimePoint now = TimePoint() + 1h;
};

inline CpuSet cpus(const std::string& list) { return CpuSet::parse(list).value(); }

}  // namespace berth::test
