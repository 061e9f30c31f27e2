// An enforcing agent under churn, 64 clients, stalled watchers and reloads, for a long time.

#include <fmt/ranges.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "tests/bench/subjects.h"
#include "tests/support/machines.h"
#include "tests/support/scripted_node.h"

namespace berth::test {
namespace {

constexpr int kSoakPods = 60;

// Connects anew now and then, and counts the calls that fail.
void keep_asking(const Agent& agent, int number, const std::stop_token& stop,
                 std::atomic<int>& failures) {
  const std::string socket = number % 8 == 0 ? agent.fresh_socket() : agent.socket();
  const std::string method =
      number % 8 == 1 ? "/berth.v1.NodeService/GetNode" : demo::SimulatedKubelet::kList;
  while (!stop.stop_requested()) {
    const auto client = rpc::Client::connect(socket, {});
    for (int call = 0; call < 20 + number && !stop.stop_requested(); ++call) {
      if (!client.ok() || !(*client)->call(method, "", 30s).ok()) ++failures;
      std::this_thread::sleep_for(500ms);
    }
  }
}

// Reads nothing for two minutes, and then leaves.
void keep_stalling(const Agent& agent, const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    connect(agent.socket())
        ->stream("/berth.v1.NodeService/Watch", "",
                 [&](const std::string&) {
                   eventually([&] { return stop.stop_requested(); }, 2min);
                   return false;
                 })
        .IgnoreError();
  }
}

// Each has a new name, so that whatever is kept by name would grow.
PodScript soak_pod(int serial, Dice& dice) {
  return {
      .name = fmt::format("pod-{}", serial),
      .milli = serial % 3 == 0 ? 2000 * dice.roll(1, 4) : 250,
      .gpus = serial % 10 == 0 ? std::vector{serial / 10 % kFullNode.gpus()} : std::vector<int>()};
}

}  // namespace

bool soak(Duration length) {
  ScriptedNode node(kFullNode);
  Agent agent(node.flags());
  agent.wait_until_ready();
  const int pid = agent.process().pid();
  std::atomic<int> failures = 0;
  std::vector<std::jthread> clients(64 + 8);
  for (int i = 0; i < std::ssize(clients); ++i) {
    clients[i] = std::jthread([&, i](const std::stop_token& stop) {
      i < 64 ? keep_asking(agent, i, stop, failures) : keep_stalling(agent, stop);
    });
  }

  // The highest in each quarter of the time. The first is for warming up.
  std::map<std::string, std::array<double, 4>> peaks;
  Dice dice(1);
  int serial = 0;
  for (const TimePoint start = Clock::now(); Clock::now() < start + length; ++serial) {
    const auto quarter =
        static_cast<std::size_t>(std::min<std::int64_t>(3, 4 * (Clock::now() - start) / length));
    if (serial >= kSoakPods) node.remove(fmt::format("pod-{}", serial - kSoakPods));
    node.run(soak_pod(serial, dice));
    if (serial % 40 == 0) {
      node.set_config(
          serial % 120 == 0
              ? "mode: enforec"
              : fmt::format("mode: enforce\npolicies: [{{policy: closest}}]\nexport_labels: [a{}]",
                            serial));
      agent.process().signal(SIGHUP);
    }
    if (serial % 10 == 0) {
      for (const auto& [figure, value] : std::map<std::string, double>{
               {"heap and stacks, MiB", status_field(pid, "RssAnon:") / 1024},
               {"descriptors", descriptors_of(pid)},
               {"threads", status_field(pid, "Threads:")},
               {"series", occurrences(agent.get("/metrics").body, "\nberth_")}})
        peaks[figure].at(quarter) = std::max(peaks[figure].at(quarter), value);
    }
    std::this_thread::sleep_for(250ms);
  }
  for (std::jthread& client : clients) client.request_stop();

  fmt::print("{} with {} pods; the highest in each quarter\n", format_duration(length), serial);
  bool flat = failures == 0;
  for (const auto& [figure, values] : peaks) {
    flat = report(fmt::format("{}: {:.4g}", figure, fmt::join(values, " ")), values[3] / values[1],
                  "times", 1.1) &&
           flat;
  }
  report("calls that failed", failures, "", 0);
  return flat;
}

}  // namespace berth::test
