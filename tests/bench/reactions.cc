// How soon the agent notices a change.

#include <future>
#include <random>
#include <thread>

#include "providers/kubelet/checkpoints.h"
#include "tests/bench/subjects.h"
#include "tests/support/cluster.h"

namespace berth::test {
namespace {

podresources::ListPodResourcesResponse list_of(demo::SimulatedNode& node) {
  return must(rpc::parse_reply<podresources::ListPodResourcesResponse>(
      call_list(*connect(node.kubelet().socket()))));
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
  podresources::ListPodResourcesResponse list = list_of(node);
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

// From the kubelet's new answer, with no checkpoint to announce it, until the API server has taken
// the write.
void measure_publishing(demo::SimulatedNode& node, const Words& flags) {
  if (!is_installed("kube-apiserver") || !is_installed("helm")) {
    fmt::print("skipped: publishing, which needs kube-apiserver and Helm\n");
    return;
  }
  const Cluster cluster;
  cluster.add_crd();
  cluster.grant("publish.topology=true");
  must(node.kubelet().start());
  const Agent agent(flags + Words{"--publish-topology", "--kubeconfig", cluster.kubeconfig(),
                                  "--state-dir", node.root() + "/state"});
  const auto await_write = [&](int number) {
    if (!eventually([&] {
          return agent.metric(R"(berth_publish_writes_total{what="topology"})") == number;
        }))
      throw std::runtime_error("nothing is published: " + agent.log());
  };
  await_write(1);
  podresources::ListPodResourcesResponse list = list_of(node);
  podresources::PodResources& changing = *list.add_pod_resources();
  std::minstd_rand random(1);
  std::vector<Duration> delays;
  for (int change = 0; change < 20; ++change) {
    std::this_thread::sleep_for(std::chrono::milliseconds(random() % 2000));
    changing.set_name(fmt::format("published-{}", change));
    node.kubelet().set_list(list);
    delays.push_back(timed([&] { await_write(change + 2); }));
  }
  report("change to topology object, median", milliseconds(percentile(delays, 0.5)), "ms");
  report("change to topology object, worst of 20", milliseconds(percentile(delays, 1)), "ms", 2000);
}

}  // namespace

void measure_reactions() {
  FullNode full;
  fmt::print("Reacting, with all sources on\n");
  measure_watch(full.node, full.all_sources());
  measure_recovery(full.node, full.all_sources());
  measure_publishing(full.node, full.all_sources());
}

}  // namespace berth::test
