// Plans and checks, at sizes that would show a cost that grows faster than the input.

#include <fmt/ranges.h>

#include "agent/reconcile/reconciler.h"
#include "demo/story.h"
#include "tests/bench/report.h"
#include "tests/support/agent.h"
#include "tests/support/machines.h"

namespace berth::test {
namespace {

// The whole command, on a snapshot of the demo's full node.
void time_replicas() {
  const TemporaryDirectory folder;
  demo::SimulatedNode node(folder.path() + "/root", demo::kFullNode);
  demo::fill(node, 60);
  must(node.start());
  const std::string snapshot = folder.path() + "/node";
  const Output taken = berth({"snapshot", snapshot, "--host-root", node.root(), "--topology",
                              node.topology_file(), "--kubelet-settle-time=0s"});
  if (taken.status != 0) throw std::runtime_error(taken.err);
  fmt::print("berth plan, of replicas that do not all fit; median of 5\n");
  for (const int replicas : {200, 2000}) {
    must(write_file(
        folder.path() + "/pods.yaml",
        fmt::format(
            "{{kind: Deployment, metadata: {{name: d}}, spec: {{replicas: {}, template: {{spec: "
            "{{containers: [{{name: a, resources: {{limits: {{cpu: 4, memory: 8Gi}}}}}}]}}}}}}}}",
            replicas)));
    for (const Words& flags : {Words(), {"-o", "json"}, {"--policy", "closest"}}) {
      std::vector<Duration> samples(5);
      for (Duration& sample : samples) {
        sample = timed([&] {
          if (berth(Words{"plan", "--from", snapshot, folder.path() + "/pods.yaml"} + flags)
                  .status != 1)
            throw std::runtime_error("the plan failed, or refused no pod");
        });
      }
      report(fmt::format("{} replicas {}", replicas, fmt::join(flags, " ")),
             milliseconds(percentile(samples, 0.5)), "ms", 500);
    }
  }
}

// Every pod holds the same core, and every cgroup allows all CPUs.
void time_conflicts() {
  fmt::print("All checks, with every pod in conflict and intruding\n");
  const auto topology = std::make_shared<const Topology>(make_topology({}));
  for (const int pods : {250, 2500, 25'000}) {
    KubeletReading kubelet;
    RuntimeReading runtime;
    KernelReading kernel;
    for (int i = 0; i < pods; ++i) {
      const std::string name = fmt::format("p{:05}", i);
      kubelet.pods.push_back(
          {.ref = {.namespace_name = "ns", .name = name},
           .containers = {{.name = "main", .holdings = {.cpus = topology->cores[i % 2]}}}});
      runtime.pods.push_back(
          {.ref = {.namespace_name = "ns", .name = name, .uid = name},
           .ready = true,
           .containers = {{.id = name, .name = "main", .state = ContainerState::kRunning}}});
      kernel.cgroups[name].cpus = topology->online;
    }
    const Readings readings{.hardware = topology,
                            .kubelet = std::make_shared<const KubeletReading>(kubelet),
                            .runtime = std::make_shared<const RuntimeReading>(runtime),
                            .kernel = std::make_shared<const KernelReading>(kernel)};
    report(fmt::format("{} pods", pods),
           milliseconds(timed([&] { reconcile_once(readings, {}, Clock::now()); })), "ms");
  }
}

}  // namespace

void measure_plans() {
  time_replicas();
  time_conflicts();
}

}  // namespace berth::test
