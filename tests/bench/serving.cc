// The cached List under load, beside a server of constant bytes.

#include <thread>

#include "tests/bench/subjects.h"

namespace berth::test {
namespace {

struct Load {
  std::vector<Duration> calls;
  Duration length{};

  [[nodiscard]] double per_second() const {
    return static_cast<double>(calls.size()) / to_seconds(length);
  }
};

// Each client has a connection and a thread, and asks again as soon as it has its answer.
void add_load(const std::string& socket, int clients, Duration length, Load& load) {
  std::vector<std::unique_ptr<rpc::Client>> connections(clients);
  for (auto& connection : connections) connection = connect(socket);
  std::vector<std::vector<Duration>> calls(clients);
  load.length += timed([&] {
    const TimePoint end = Clock::now() + length;
    std::vector<std::jthread> threads(clients);
    for (int i = 0; i < clients; ++i) {
      threads[i] = std::jthread([&, i] {
        while (Clock::now() < end) calls[i].push_back(timed([&] { call_list(*connections[i]); }));
      });
    }
  });
  for (const std::vector<Duration>& own : calls)
    load.calls.insert(load.calls.end(), own.begin(), own.end());
}

void measure_many_cpus(FullNode& full) {
  const Words environment = {"LD_PRELOAD=" + built("tests/libmany-cpus.so")};
  Agent agent(full.kubelet_only(), environment);
  const Baseline baseline(full.node.kubelet().socket(), environment);
  agent.wait_until_ready();
  fmt::print("As on a host with 256 CPUs, after 64 clients\n");
  Load load;
  add_load(agent.socket(), 64, 1s, load);
  add_load(baseline.socket(), 64, 1s, load);
  report("threads", status_field(agent.process().pid(), "Threads:"), "");
  report("  the baseline's", status_field(baseline.pid(), "Threads:"), "");
  report("peak resident memory", peak_mebibytes(agent.process().pid()), "MiB");
  report("  the baseline's", peak_mebibytes(baseline.pid()), "MiB");
}

}  // namespace

void measure_serving() {
  FullNode full;
  const Agent agent(full.kubelet_only());
  agent.wait_until_ready();
  // It serves the agent's reply, which has more fields than the kubelet's.
  const Baseline baseline(agent.socket());
  for (const int clients : {1, 64}) {
    fmt::print("Cached List of {} bytes, {}\n", call_list(*connect(agent.socket())).size(),
               count_of(clients, "client"));
    Load ours;
    Load bare;
    for (int turn = 0; turn < 5; ++turn) {
      add_load(agent.socket(), clients, 1s, ours);
      add_load(baseline.socket(), clients, 1s, bare);
    }
    report("calls", ours.per_second(), "a s");
    report("  the baseline's", bare.per_second(), "a s");
    report("  short of the baseline by", 100 * (1 - (ours.per_second() / bare.per_second())), "%",
           20);
    report("p99", milliseconds(percentile(ours.calls, 0.99)), "ms");
    report("  the baseline's", milliseconds(percentile(bare.calls, 0.99)), "ms");
  }
  measure_many_cpus(full);
}

}  // namespace berth::test
