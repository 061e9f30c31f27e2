// Measures the real binary on a simulated full node. The simulation runs in this process, and is
// not counted.

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <future>
#include <random>
#include <thread>

#include "demo/simulated_node.h"
#include "providers/kubelet/checkpoints.h"
#include "tests/bench/report.h"
#include "tests/support/agent.h"

namespace berth::test {
namespace {

constexpr Duration kScrapeInterval = 15s;

// With the children that it has waited for, which is where NVML runs.
Duration cpu_time(int pid) {
  clockid_t clock{};
  timespec own{};
  ::clock_getcpuclockid(pid, &clock);
  ::clock_gettime(clock, &own);
  const std::string stat = must(read_file(fmt::format("/proc/{}/stat", pid)));
  const std::vector<std::string_view> fields = words(stat);
  const long ticks =
      parse_number<long>(fields.at(15)).value() + parse_number<long>(fields.at(16)).value();
  return std::chrono::seconds(own.tv_sec) + std::chrono::nanoseconds(own.tv_nsec) +
         (Duration(1s) * ticks / ::sysconf(_SC_CLK_TCK));
}

double status_field(int pid, std::string_view name) {
  const std::string status = must(read_file(fmt::format("/proc/{}/status", pid)));
  return std::stod(status.substr(status.find(name) + name.size()));
}

void measure_steady_state(const Words& flags, Duration length, double mib_target,
                          double cpu_target) {
  const TimePoint start = Clock::now();
  Agent agent(flags);
  agent.wait_until_ready();
  report("start to ready", milliseconds(Clock::now() - start), "ms");
  const int pid = agent.process().pid();
  const auto client = connect(agent.socket());
  const auto list = [&] { must(client->call(demo::SimulatedKubelet::kList, "", 10s)); };
  std::this_thread::sleep_for(3s);  // The first reads of the other sources are start-up.

  const Duration before = cpu_time(pid);
  const Duration elapsed = timed([&] {
    for (Duration left = length; left > 0s; left -= kScrapeInterval) {
      list();
      if (agent.get("/metrics").status != 200) throw std::runtime_error("the scrape failed");
      std::this_thread::sleep_for(std::min(left, kScrapeInterval));
    }
  });
  report("CPU", milliseconds(cpu_time(pid) - before) / to_seconds(elapsed), "ms/s", cpu_target);

  std::vector<Duration> lists(1000);
  std::vector<Duration> scrapes(50);
  std::string page;
  for (Duration& sample : lists) sample = timed(list);
  for (Duration& sample : scrapes) sample = timed([&] { page = agent.get("/metrics").body; });
  const v1::Node node = agent.node();
  const auto down = std::ranges::find(node.sources(), false, &v1::Source::up);
  if (down != node.sources().end())
    throw std::runtime_error(down->name() + " is down: " + down->error());
  if (node.pods_size() != demo::kFullPods || !node.findings().empty())
    throw std::runtime_error("the view is not of the full, healthy node");
  report("peak resident memory", status_field(pid, "VmHWM:") / 1024, "MiB", mib_target);
  report("threads", status_field(pid, "Threads:"), "");
  report("cached List, p99", milliseconds(percentile(lists, 0.99)), "ms");
  report(fmt::format("scrape of {} series, median", occurrences(page, "\nberth_")),
         milliseconds(percentile(scrapes, 0.5)), "ms");
  report("SIGTERM to exit", milliseconds(timed([&] {
           agent.process().signal(SIGTERM);
           agent.process().wait(Clock::now() + 10s);
         })),
         "ms", 2000);
}

// From just before the checkpoint is written until a watcher has the change. The gaps are random,
// so changes fall anywhere between two polls.
void measure_watch(demo::SimulatedNode& node, const Words& flags) {
  constexpr int kChanges = 200;
  const Agent agent(flags);
  agent.wait_until_ready();
  std::this_thread::sleep_for(3s);
  const std::string checkpoint = node.root() + "/var/lib/kubelet/" + kCpuCheckpointName;
  const std::string content = must(read_file(checkpoint));
  podresources::ListPodResourcesResponse list;
  list.ParseFromString(
      must(connect(node.kubelet().socket())->call(demo::SimulatedKubelet::kList, "", 10s)));
  podresources::PodResources& changing = *list.add_pod_resources();

  std::vector<TimePoint> written(kChanges);
  std::vector<TimePoint> seen;
  const auto name_of_change = [](std::size_t change) {
    return fmt::format("change-{:03}", change);
  };
  auto watching = std::async(std::launch::async, [&] {
    must(connect(agent.socket())
             ->stream("/berth.v1.NodeService/Watch", "", [&](const std::string& bytes) {
               if (has(bytes, name_of_change(seen.size()))) seen.push_back(Clock::now());
               return seen.size() < kChanges;
             }));
  });
  std::minstd_rand random(1);
  for (std::size_t change = 0; change < kChanges; ++change) {
    std::this_thread::sleep_for(std::chrono::milliseconds(250 + (random() % 250)));
    changing.set_name(name_of_change(change));
    node.kubelet().set_list(list);
    written[change] = Clock::now();
    must(write_file(checkpoint, content));
  }
  watching.get();
  std::vector<Duration> delays(kChanges);
  std::ranges::transform(seen, written, delays.begin(), std::minus());
  report("checkpoint to watcher, median", milliseconds(percentile(delays, 0.5)), "ms");
  report(fmt::format("checkpoint to watcher, p99 of {}", kChanges),
         milliseconds(percentile(delays, 0.99)), "ms", 50);
}

void measure_recovery(demo::SimulatedNode& node, const Words& flags) {
  const Agent agent(flags);
  const auto kubelet_is = [&](double up) {
    if (!eventually([&] { return agent.metric(R"(berth_source_up{source="kubelet"})") == up; }))
      throw std::runtime_error("the agent is stuck");
  };
  Duration worst{};
  for (const Duration outage : {3000ms, 4300ms, 5600ms}) {
    kubelet_is(1);
    node.kubelet().stop();
    kubelet_is(0);
    std::this_thread::sleep_for(outage);
    must(node.kubelet().start(0s));
    worst = std::max(worst, timed([&] { kubelet_is(1); }));
  }
  report("back after a kubelet restart, worst of 3", milliseconds(worst), "ms", 3000);
}

void run_bench(Duration length) {
  const TemporaryDirectory root;
  demo::SimulatedNode node(root.path(), kFullNode);
  demo::fill(node, demo::kFullPods);
  must(node.start());
  const Words flags = {"--host-root", root.path(), "--topology", node.topology_file()};
  const Words everything =
      flags + Words{"--nvml", "--nvml-library", built("tests/libnvml-stand-in.so")};
  fmt::print(
      "{} threads, {} NUMA nodes, {} pods, {} GPUs, {} VFs; default intervals; a scrape and a List "
      "every {}; {} each\n",
      kFullNode.all_cpus().size(), kFullNode.nodes(), demo::kFullPods, kFullNode.gpus(),
      kFullNode.vfs(), format_duration(kScrapeInterval), format_duration(length));
  fmt::print("Without the runtime\n");
  measure_steady_state(flags + Words{"--runtime-socket=none"}, length, 20, 3);
  fmt::print("All sources on\n");
  measure_steady_state(everything, length, 24, 6);
  measure_watch(node, everything);
  measure_recovery(node, everything);
}

}  // namespace
}  // namespace berth::test

int main(int argc, char** argv) {
  const std::string part = argc > 1 ? argv[1] : "60";
  const auto seconds = berth::parse_number<unsigned>(part);
  int status = 0;
  try {
    if (seconds.value_or(0) == 0 && part != "policies" && part != "enforcement")
      throw std::runtime_error("usage: ./dev bench [SECONDS|policies|enforcement]");
    if (seconds) berth::test::run_bench(std::chrono::seconds(*seconds));
    if (seconds || part == "policies") berth::test::measure_policies();
    if (seconds || part == "enforcement") berth::test::measure_enforcement();
  } catch (const std::exception& error) {
    fmt::print(stderr, "bench: {}\n", error.what());
    status = 2;
  }
  std::fflush(stdout);
  std::_Exit(status);  // gRPC's threads are still running.
}
