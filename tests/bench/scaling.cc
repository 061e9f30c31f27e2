// The full node beside one with ten times its pods and devices.

#include <thread>

#include "tests/bench/subjects.h"

namespace berth::test {
namespace {

struct Costs {
  double start = 0;  // These four are in milliseconds.
  double idle = 0;
  double change = 0;
  double scrape = 0;
  double mebibytes = 0;
};

Costs costs_on(const demo::Machine& machine, int pods) {
  constexpr int kChanges = 8;
  constexpr Duration kGap = 2s;
  FullNode full(machine, pods);
  const TimePoint start = Clock::now();
  Agent agent(full.all_sources());
  agent.wait_until_ready();
  Costs costs{.start = milliseconds(Clock::now() - start)};
  const int pid = agent.process().pid();
  const auto cpu_while = [&](const std::function<void(int)>& action) {
    const Duration before = cpu_time(pid);
    for (int turn = 0; turn < kChanges; ++turn) {
      action(turn);
      std::this_thread::sleep_for(kGap);
    }
    return milliseconds(cpu_time(pid) - before);
  };
  std::this_thread::sleep_for(8s);  // The runtime is asked about each container once.
  const double idle = cpu_while([](int) {});
  costs.idle = idle / to_seconds(kGap * kChanges);
  costs.change = (cpu_while([&](int turn) {
                    full.node.add({.namespace_name = "batch", .name = fmt::format("job-{}", turn)});
                    must(full.node.publish());
                  }) -
                  idle) /
                 kChanges;
  costs.scrape = milliseconds(median_scrape(agent));
  costs.mebibytes = peak_mebibytes(pid);
  if (agent.node().pods_size() != pods + kChanges) throw std::runtime_error("the view lacks pods");
  return costs;
}

}  // namespace

void measure_scaling() {
  const auto with_devices = [](int times) {
    demo::Machine machine = kFullNode;
    machine.gpus_per_node *= times;
    machine.vfs_per_node *= times;
    return machine;
  };
  const Costs empty = costs_on(with_devices(0), 0);
  const Costs one = costs_on(kFullNode, demo::kFullPods);
  const Costs ten = costs_on(with_devices(10), 10 * demo::kFullPods);
  fmt::print("Ten times the pods and devices, with all sources on\n");
  const auto compare = [](std::string_view figure, double full, double tenfold) {
    report(fmt::format("{}: {:.1f} to {:.1f}", figure, full, tenfold), tenfold / full, "times", 12);
  };
  compare("start to ready, ms", one.start, ten.start);
  compare("CPU with no change, ms/s", one.idle, ten.idle);
  compare("CPU for a new pod, ms", one.change, ten.change);
  compare("a scrape, ms", one.scrape, ten.scrape);
  compare("MiB over an empty node", one.mebibytes - empty.mebibytes,
          ten.mebibytes - empty.mebibytes);
}

}  // namespace berth::test
