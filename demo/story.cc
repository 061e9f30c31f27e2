#include "demo/story.h"

#include <fmt/format.h>

namespace berth::demo {

void add_opening_pods(SimulatedNode& node) {
  const Machine& machine = node.machine();
  node.add({.namespace_name = "ml",
            .name = "trainer",
            .cpus = machine.cores(0, 1, 6),
            .gpus = {0},
            .vfs = {0}});
  node.add({.namespace_name = "ml",
            .name = "finetune",
            .cpus = machine.cores(1, 0, 4),
            .node = 1,
            .gpus = {1}});
  node.add({.namespace_name = "ml", .name = "inference", .gpus = {2}, .throttled_periods = 120});
  node.add({.namespace_name = "telco",
            .name = "upf",
            .cpus = machine.cores(1, 4, 2) | CpuSet{machine.cores(1, 6, 1).first()},
            .node = 1,
            .vfs = {machine.vfs_per_node, machine.vfs_per_node + 1}});
  node.add({.namespace_name = "kube-system", .name = "coredns"});
}

void fill(SimulatedNode& node, int pods) {
  const Machine& machine = node.machine();
  int added = 0;
  const auto add = [&](PodPlan plan) {
    plan.namespace_name = fmt::format("team-{}", added % 10);
    plan.name = fmt::format("workload-{:03}-5d8f7c9b6d-x7k2p", added++);
    node.add(plan);
  };
  for (int numa = 0; numa < machine.nodes(); ++numa) {
    // A machine with several GPUs on a node has as many more pods with devices, and no more cores.
    for (int slot = 0; slot < machine.gpus_per_node; ++slot) {
      const auto cores = [&](int first, int count) {
        return slot == 0 ? machine.cores(numa, first, count) : CpuSet();
      };
      const int vf = (numa * machine.vfs_per_node) + (16 * slot);
      add({.cpus = cores(1, 4),
           .node = numa,
           .gpus = {(numa * machine.gpus_per_node) + slot},
           .vfs = {vf}});
      for (int i = 0; i < 5; ++i) {
        const int first = vf + 1 + (3 * i);
        add({.cpus = cores(5 + (2 * i), 2), .node = numa, .vfs = {first, first + 1, first + 2}});
      }
    }
  }
  while (added < pods) add({.node = added % machine.nodes()});
}

void play_step(SimulatedNode& node, int turn) {
  const Machine& machine = node.machine();
  // Two jobs overlap: each ends two steps after it starts.
  const int job = turn % 2;
  const std::string name = "job-" + std::to_string((turn / 4 * 2) + job);
  if (turn % 4 >= 2) {
    node.remove(name);
  } else if (machine.nodes() == kFullNode.nodes()) {
    node.add(
        {.namespace_name = "batch", .name = name, .cpus = machine.cores(job, 15, 1), .node = job});
  } else {
    node.add({.namespace_name = "batch",
              .name = name,
              .cpus = machine.cores(job, 8, 4),
              .node = job,
              .gpus = job == 1 ? std::vector{3} : std::vector<int>()});
  }
}

}  // namespace berth::demo
