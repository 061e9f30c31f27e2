// What one new pod costs, over what the agent costs anyway.

#include <thread>

#include "tests/bench/subjects.h"

namespace berth::test {

// Two agents run at once on equal nodes, and only one node gets new pods. So the work that each
// does by the clock cancels out.
void measure_new_pod() {
  constexpr int kPods = 30;
  constexpr Duration kGap = 2s;
  FullNode changing;
  FullNode still;
  Agent busy(changing.all_sources());
  Agent idle(still.all_sources());
  const Baseline baseline(still.node.kubelet().socket());
  busy.wait_until_ready();
  idle.wait_until_ready();
  std::this_thread::sleep_for(8s);  // The runtime is asked about each container once.
  const auto extra_cpu = [&] {
    return cpu_time(busy.process().pid()) - cpu_time(idle.process().pid());
  };
  const Duration before = extra_cpu();
  const Duration bare_before = cpu_time(baseline.pid());
  for (int pod = 0; pod < kPods; ++pod) {
    changing.node.add({.namespace_name = "batch", .name = fmt::format("job-{}", pod)});
    must(changing.node.publish());
    std::this_thread::sleep_for(kGap);
  }
  const double each = milliseconds(extra_cpu() - before) / kPods;
  const double poll =
      milliseconds(cpu_time(baseline.pid()) - bare_before) / to_seconds(kPods * kGap);
  if (busy.node().pods_size() != demo::kFullPods + kPods)
    throw std::runtime_error("the view lacks pods");
  fmt::print("A new pod on the full node, with all sources on\n");
  report("CPU for each", each, "ms", 5);
  report("  the baseline's for a poll", poll, "ms");
  report("  over the baseline's", each / poll, "times");
}

}  // namespace berth::test
