// What claimed devices cost, beside the same devices from plugins.

#include <thread>

#include "tests/bench/subjects.h"

namespace berth::test {
namespace {

struct Measured {
  explicit Measured(bool uses_dra)
      : full(kFullNode, demo::kFullPods, uses_dra), agent(full.all_sources()) {
    agent.wait_until_ready();
  }
  [[nodiscard]] int resolved_devices() const {
    const v1::Node node = agent.node();
    int count = 0;
    for (const v1::Pod& pod : node.pods())
      count += static_cast<int>(
          std::ranges::count(pod.containers(0).devices(), true, &v1::PluginDevice::resolved));
    return count;
  }
  Duration cpu() { return cpu_time(agent.process().pid()); }

  FullNode full;
  Agent agent;
};

// Runs both agents at once, so that a busy host slows them alike.
void compare(Measured& plugins, Measured& claims, const std::function<void(Measured&)>& step,
             int steps, Duration pause) {
  const Duration plugins_before = plugins.cpu();
  const Duration claims_before = claims.cpu();
  for (int i = 0; i < steps; ++i) {
    for (Measured* one : {&plugins, &claims}) {
      step(*one);
      std::this_thread::sleep_for(pause / 2);
    }
  }
  const double seconds = to_seconds(steps * pause);
  const double with_plugins = milliseconds(plugins.cpu() - plugins_before) / seconds;
  const double with_claims = milliseconds(claims.cpu() - claims_before) / seconds;
  report("CPU with device plugins", with_plugins, "ms/s");
  report("CPU with claims", with_claims, "ms/s");
  report("  as a share of that", 100 * with_claims / with_plugins, "%", 110);
}

}  // namespace

void measure_dra(Duration length) {
  Measured plugins(false);
  Measured claims(true);
  std::this_thread::sleep_for(3s);  // The first reads of the other sources are start-up.
  fmt::print("Devices that are held and resolved: {} from plugins, {} claimed\n",
             plugins.resolved_devices(), claims.resolved_devices());
  fmt::print("At rest, with a scrape every 15 s\n");
  const auto scrape = [](Measured& one) {
    if (one.agent.get("/metrics").status != 200) throw std::runtime_error("the scrape failed");
  };
  compare(plugins, claims, scrape, std::max(1, static_cast<int>(length / 15s)), 15s);
  fmt::print("With a pod that has a GPU recreated every second\n");
  const auto recreate = [](Measured& one) {
    one.full.node.add({.namespace_name = "team-0",
                       .name = "workload-000-5d8f7c9b6d-x7k2p",
                       .cpus = kFullNode.cores(0, 1, 4),
                       .gpus = {0},
                       .vfs = {0}});
    must(one.full.node.publish());
  };
  compare(plugins, claims, recreate, 20, 1s);
}

}  // namespace berth::test
