#include "tests/bench/report.h"
#include "tests/support/process_stats.h"
#include "tests/support/scripted_node.h"

namespace berth::test {

namespace {

// From the kubelet's restart until a watcher is told of it.
Duration time_kubelet_restart(ScriptedNode& node, const Agent& agent) {
  std::optional<TimePoint> restarted;
  Duration taken{};
  must(connect(agent.socket())
           ->stream("/berth.v1.NodeService/Watch", "", [&](const std::string& bytes) {
             if (!restarted) {
               restarted = Clock::now();
               must(node.kubelet().start(0s));
               return true;
             }
             taken = Clock::now() - *restarted;
             const auto update = must(rpc::parse_reply<v1::WatchResponse>(bytes));
             return !update.change().kubelet().settling() && !update.node().kubelet().settling();
           }));
  return taken;
}

void measure_many_device_ids() {
  ScriptedNode node;
  node.offer_slots(80'000);
  const Agent agent(node.flags() + Words{"--kubelet-settle-time=30m"});
  if (!eventually([&] { return node.nri_connected(); }))
    throw std::runtime_error("NRI was not connected: " + agent.log());
  const auto has_them = [&] {
    return has(agent.get("/metrics").body, "\"example.com/slot\"} 20000");
  };
  node.admit({.name = "many", .milli = 2000, .slots = 20'000});
  // On a real node, the sandbox takes this long to start.
  eventually(has_them);
  must(node.create("many"));
  if (node.get("many").first.cpus.size() != 2)
    throw std::runtime_error("the container was not pinned");
  node.start("many");
  fmt::print("A container with 20,000 of a resource's 80,000 ids\n");
  report("CreateContainer", milliseconds(node.last_create), "ms", 1000);
  // The readings that the new container has caused are not part of the restart.
  for (const char* source : {"runtime", "kernel", "kubelet"}) agent.wait_for_read(source);
  report("following a kubelet restart", milliseconds(time_kubelet_restart(node, agent)), "ms",
         1000);
}

void measure_creation() {
  ScriptedNode node(kFullNode);
  for (int i = 0; i < 249; ++i) {
    PodScript script{.name = fmt::format("pod-{}", i), .milli = i < 48 ? 4000 : 250};
    if (i < 7) script.gpus = {i};
    node.run(script);
  }
  Agent agent(node.flags());
  if (!eventually(
          [&] { return node.nri_connected() && node.get("pod-99").cgroup.cpus.size() == 64; }))
    throw std::runtime_error("nothing was placed: " + agent.log());
  const auto spent = [&](const std::string& stage) {
    return std::chrono::duration_cast<Duration>(
        1s *
        agent.metric("berth_placement_duration_seconds_sum{stage=\"" + stage + "\"}").value_or(0));
  };
  std::map<std::string, std::vector<Duration>> samples;
  std::map<std::string, Duration> totals;
  for (int i = 0; i < 200; ++i) {
    if (node.run({.name = "new", .milli = 8000, .gpus = {7}}).first.cpus.size() != 8)
      throw std::runtime_error("a container was not pinned");
    Duration own = node.last_create;
    for (const char* stage : {"kubelet", "ledger"}) {
      const Duration total = spent(stage);
      own -= samples[stage].emplace_back(total - std::exchange(totals[stage], total));
    }
    samples["own"].push_back(own);
    node.remove("new");
    if (!eventually([&] { return node.get("pod-99").cgroup.cpus.size() == 64; }))
      throw std::runtime_error("the CPUs did not return");
  }
  fmt::print("CreateContainer on the full node, 200 times, each moving 201 others\n");
  report("the answer, less the waits: median", milliseconds(percentile(samples["own"], 0.5)), "ms");
  report("the answer, less the waits: p99", milliseconds(percentile(samples["own"], 0.99)), "ms",
         5);
  for (const std::string stage : {"kubelet", "ledger"}) {
    report("waiting for the " + stage + ": median", milliseconds(percentile(samples[stage], 0.5)),
           "ms");
    report("waiting for the " + stage + ": p99", milliseconds(percentile(samples[stage], 0.99)),
           "ms");
  }
  report("peak resident memory", peak_mebibytes(agent.process().pid()), "MiB");
}

}  // namespace

void measure_enforcement() {
  measure_creation();
  measure_many_device_ids();
}

}  // namespace berth::test
