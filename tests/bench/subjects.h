#pragma once

// What is measured, and on which node. The node runs in the bench's process, and is not counted.

#include "demo/simulated_node.h"
#include "tests/bench/report.h"
#include "tests/support/agent.h"
#include "tests/support/process_stats.h"

namespace berth::test {

inline Words with_nvml() {
  return {"--nvml", "--nvml-library", built("tests/libnvml-stand-in.so")};
}

struct FullNode {
  explicit FullNode(const demo::Machine& machine = kFullNode, int pods = demo::kFullPods,
                    bool uses_dra = false)
      : node(root.path(), machine) {
    node.uses_dra = uses_dra;
    if (pods > 0) demo::fill(node, pods);
    must(node.start());
  }
  [[nodiscard]] Words paths() const {
    return {"--host-root", root.path(), "--topology", node.topology_file()};
  }
  [[nodiscard]] Words kubelet_only() const { return paths() + Words{"--runtime-socket=none"}; }
  [[nodiscard]] Words all_sources() const { return paths() + with_nvml(); }

  TemporaryDirectory root;
  demo::SimulatedNode node;
};

// baseline.cc, running. Returns once it serves.
class Baseline {
 public:
  explicit Baseline(const std::string& kubelet_socket, const Words& environment = {})
      : process_(must(Child::start({built("tests/berth-baseline"), kubelet_socket, socket()},
                                   {.environment = environment}))) {
    if (!eventually([&] { return rpc::Client::connect(socket(), {}).ok(); }))
      throw std::runtime_error("the baseline did not start");
  }
  [[nodiscard]] std::string socket() const { return folder_.path() + "/baseline.sock"; }
  [[nodiscard]] int pid() const { return process_->pid(); }

 private:
  TemporaryDirectory folder_;
  std::unique_ptr<Child> process_;
};

inline std::string call_list(rpc::Client& client) {
  return must(client.call(demo::SimulatedKubelet::kList, "", 30s));
}

inline Duration median_scrape(const Agent& agent) {
  std::vector<Duration> samples(50);
  for (Duration& sample : samples) {
    sample = timed([&] {
      if (agent.get("/metrics").status != 200) throw std::runtime_error("the scrape failed");
    });
  }
  return percentile(samples, 0.5);
}

}  // namespace berth::test
