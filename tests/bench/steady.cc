// What the agent costs while nothing changes, beside the baseline.

#include <csignal>
#include <thread>

#include "tests/bench/subjects.h"
#include "tests/support/cluster.h"
#include "tests/support/scripted_node.h"

namespace berth::test {
namespace {

constexpr Duration kScrapeInterval = 15s;

void check_health(const Agent& agent) {
  const v1::Node node = agent.node();
  for (const v1::Source& source : node.sources()) {
    if (!source.up()) throw std::runtime_error(source.name() + " is down: " + source.error());
  }
  if (node.pods_size() != demo::kFullPods)
    throw std::runtime_error("the view is not of the full node");
}

void measure_case(const std::string& kubelet, const Words& flags, Duration length,
                  std::optional<double> mib_target, double cpu_ratio_target,
                  const std::function<bool(const Agent&)>& is_busy = nullptr) {
  const Baseline baseline(kubelet);
  const TimePoint start = Clock::now();
  Agent agent(flags);
  agent.wait_until_ready();
  report("start to ready", milliseconds(Clock::now() - start), "ms", 200);
  if (is_busy && !eventually([&] { return !is_busy(agent); }))
    throw std::runtime_error("it does not settle: " + agent.log());
  const int pid = agent.process().pid();
  const auto client = connect(agent.socket());
  const auto bare = connect(baseline.socket());
  std::this_thread::sleep_for(3s);  // The first reads of the other sources are start-up.

  const Duration before = cpu_time(pid);
  const Duration bare_before = cpu_time(baseline.pid());
  const double seconds = to_seconds(timed([&] {
    for (Duration left = length; left > 0s; left -= kScrapeInterval) {
      call_list(*client);
      call_list(*bare);
      if (agent.get("/metrics").status != 200) throw std::runtime_error("the scrape failed");
      std::this_thread::sleep_for(std::min(left, kScrapeInterval));
    }
  }));
  const double cpu = milliseconds(cpu_time(pid) - before) / seconds;
  const double bare_cpu = milliseconds(cpu_time(baseline.pid()) - bare_before) / seconds;
  report("CPU", cpu, "ms/s");
  report("  the baseline's", bare_cpu, "ms/s");
  report("  over the baseline's", cpu / bare_cpu, "times", cpu_ratio_target);

  for (int i = 0; i < 1000; ++i) {
    call_list(*client);
    call_list(*bare);
  }
  report(fmt::format("scrape of {} series, median",
                     occurrences(agent.get("/metrics").body, "\nberth_")),
         milliseconds(median_scrape(agent)), "ms", 5);
  report("peak resident memory", peak_mebibytes(pid), "MiB", mib_target);
  report("  the baseline's", peak_mebibytes(baseline.pid()), "MiB");
  report("  over the baseline's", peak_mebibytes(pid) / peak_mebibytes(baseline.pid()), "times");
  report("  of the agent's now, not code or constants", status_field(pid, "RssAnon:") / 1024,
         "MiB");
  report("threads", status_field(pid, "Threads:"), "");
  check_health(agent);
  report("SIGTERM to exit", milliseconds(timed([&] {
           agent.process().signal(SIGTERM);
           agent.process().wait(Clock::now() + 10s);
         })),
         "ms", 2000);
}

// A node whose kubelet pins nothing, with the full node's pods and devices.
void fill_unpinned(ScriptedNode& node) {
  for (const auto& [path, content] : kFullNode.driver_files())
    must(write_file(node.root() + path, content));
  for (int i = 0; i < demo::kFullPods; ++i) {
    PodScript script{.name = fmt::format("workload-{:03}-5d8f7c9b6d-x7k2p", i),
                     .milli = i < 48 ? 4000 : 250};
    if (i < kFullNode.gpus()) script.gpus = {i};
    node.run(script);
  }
  FullNode full;
  node.kubelet().set_allocatable([&] {
    auto reply = must(connect(full.node.kubelet().socket())
                          ->ask<podresources::AllocatableResourcesResponse>(
                              {demo::SimulatedKubelet::kAllocatable}, v1::GetNodeRequest(), 10s));
    reply.clear_cpu_ids();
    reply.clear_memory();
    for (int gpu = 0; gpu < kFullNode.gpus(); ++gpu)
      reply.mutable_devices(gpu)->set_device_ids(0, kFullNode.gpu_address(gpu));
    return reply;
  }());
}

}  // namespace

void measure_everything(Duration length) {
  if (!is_installed("kube-apiserver") || !is_installed("helm")) {
    fmt::print("skipped: everything on, which needs kube-apiserver and Helm\n");
    return;
  }
  const Cluster cluster;
  cluster.add_crd();
  cluster.grant("publish.topology=true,publish.labels=true,publish.events=true");
  ScriptedNode node(kFullNode);
  fill_unpinned(node);
  node.set_config(R"(
mode: enforce
policies: [{policy: closest}]
publish_topology: true
publish_labels: true
publish_events: true
devices: [{name: example.com/monitoring, monitoring: true}]
profiles: [{name: one}, {name: two, count: 2, link: socket}, {name: eight, count: 8}]
)");
  const std::string plugins = node.root() + "/var/lib/kubelet/device-plugins/";
  demo::SimulatedServer registry(plugins + "kubelet.sock", {"/v1beta1.Registration/Register"});
  std::jthread watching;
  registry.answer(
      "/v1beta1.Registration/Register", [&](const std::string& request, const rpc::CallPtr& call) {
        const std::string socket =
            plugins + request.substr(request.find("berth-"), std::size("berth-01234567.sock") - 1);
        watching = std::jthread([socket] {
          connect(socket)
              ->stream("/v1beta1.DevicePlugin/ListAndWatch", "",
                       [](const std::string&) { return true; })
              .IgnoreError();
        });
        call->reply(rpc::share(""));
      });
  must(registry.start());
  fmt::print("Everything on: all sources, enforcing, publishing, the device plugin and profiles\n");
  measure_case(
      node.kubelet().socket(),
      node.flags() + with_nvml() + Words{"--kubeconfig", cluster.kubeconfig()}, length, 30, 3,
      [&](const Agent& agent) {
        return !node.nri_connected() ||
               agent.metric(R"(berth_publish_writes_total{what="topology"})").value_or(0) == 0;
      });
}

void measure_steady_state(Duration length) {
  fmt::print(
      "{} threads, {} NUMA nodes, {} pods, {} GPUs, {} VFs; default intervals; a scrape and a List "
      "every {}; {} each\n",
      kFullNode.all_cpus().size(), kFullNode.nodes(), demo::kFullPods, kFullNode.gpus(),
      kFullNode.vfs(), format_duration(kScrapeInterval), format_duration(length));
  FullNode full;
  const std::string kubelet = full.node.kubelet().socket();
  fmt::print("Without the runtime\n");
  measure_case(kubelet, full.kubelet_only(), length, 18, 2);
  fmt::print("All sources on\n");
  measure_case(kubelet, full.all_sources(), length, std::nullopt, 2);
}

}  // namespace berth::test
