#pragma once

#include <csignal>
#include <memory>

#include "tests/support/fixtures.h"
#include "tests/support/scripted_node.h"

namespace berth::test {

// A scripted node with an agent on it. The machine has CPUs 0-7 and 16-23 on node 0, with GPUs 0
// and 1, and the rest on node 1. The core of CPUs 0 and 16 is reserved.
struct Enforcing {
  void launch(const Words& more = {}) {
    kill();
    agent = std::make_unique<Agent>(
        node.flags() + Words{"--runtime-interval=100ms", "--kernel-interval=100ms"} + more, Words(),
        program);
    agent->wait_until_ready();
  }
  void launch_with_nri(const Words& more = {}) {
    launch(more);
    REQUIRE_MESSAGE(eventually([&] {
                      return agent->node().enforcement().channel() == "nri" && node.nri_connected();
                    }),
                    agent->log());
  }
  void kill() {
    if (agent) agent->process().signal(SIGKILL);
    agent.reset();
    node.with_nri([](ScriptedNri& nri) { nri.hang_up(); });
  }
  void reload(const std::string& config) const {
    const int before = occurrences(agent->log(), "config reloaded");
    node.set_config(config);
    agent->process().signal(SIGHUP);
    REQUIRE(eventually([&] { return occurrences(agent->log(), "config reloaded") > before; }));
  }
  // Returns once a whole pass of adoption and of the actuators has begun and ended.
  void settle() const {
    agent->wait_for_read("runtime");
    for (int i = 0; i < 3; ++i) agent->wait_for_read("placement");
  }
  // As summary() has them. Many tests fill a NUMA node, and so strand its GPUs: that is left out.
  [[nodiscard]] bool finds(const std::string& expected) const {
    const auto has_them = [&] {
      v1::Node view = agent->node();
      auto& found = *view.mutable_findings();
      found.erase(
          std::remove_if(found.begin(), found.end(),
                         [](const v1::Finding& one) { return one.kind() == "gpu_stranded"; }),
          found.end());
      return summary(view) == expected;
    };
    if (eventually(has_them)) return true;
    MESSAGE(agent->ask({"check"}).out);
    return false;
  }

  Enforcing() = default;
  Enforcing(const Enforcing&) = delete;
  Enforcing& operator=(const Enforcing&) = delete;
  ~Enforcing() {
    node.with_nri([this](ScriptedNri& nri) {
      CHECK(nri.violations == 0);
      CHECK(nri.stalls == expected_stalls);
    });
  }

  std::string program = built("berth");
  int expected_stalls = 0;
  ScriptedNode node;
  std::unique_ptr<Agent> agent;
};

}  // namespace berth::test
