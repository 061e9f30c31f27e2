// What measuring noise costs, with 60 pinned containers, 2,000 interrupts and 12,000 threads.

#include <thread>

#include "base/os/files.h"
#include "tests/bench/subjects.h"
#include "tests/support/scripted_kernel.h"

namespace berth::test {
namespace {

constexpr int kPinnedContainers = 60;
constexpr int kThreadsOfEachContainer = 36;
constexpr int kThreadsInAll = 12'000;
constexpr int kInterrupts = 2000;

// With noise, every pinned container has an intruder and a busy interrupt.
void populate(demo::SimulatedNode& node, ScriptedKernel& kernel, bool is_noisy) {
  const int cpus = kFullNode.all_cpus().size();
  std::vector<demo::PodPlan> plans;
  for (int i = 0; i < demo::kFullPods; ++i) {
    const int numa_node = i % kFullNode.nodes();
    node.add(plans.emplace_back(demo::PodPlan{
        .namespace_name = "team",
        .name = fmt::format("workload-{}", i),
        .cpus = i < kPinnedContainers ? kFullNode.cores(numa_node, 1 + (i / kFullNode.nodes()), 1)
                                      : CpuSet(),
        .node = numa_node}));
  }
  must(node.start());
  int threads = 0;
  int interrupts = 0;
  for (const demo::PodPlan& plan : plans) {
    const int cpu = plan.cpus.empty() ? 0 : plan.cpus.first();
    const bool is_disturbed = is_noisy && !plan.cpus.empty();
    for (int i = 0; i < kThreadsOfEachContainer; ++i, ++threads) {
      const bool is_victim = is_disturbed && i == 0;
      kernel.add({.cgroup = node.cgroup_of(plan.name),
                  .cpu = cpu,
                  .wait_share = is_victim ? 0.3 : 0,
                  .arrivals_per_second = is_victim ? 100.0 : 0});
    }
    if (!is_disturbed) continue;
    kernel.add({.cgroup = "/system.slice/backup.service",
                .cpu = cpu,
                .run_share = 0.3,
                .arrivals_per_second = 100});
    kernel.add({.number = ++interrupts, .name = "busy", .mask = {cpu}, .per_second = 5000});
    ++threads;
  }
  for (; threads < kThreadsInAll; ++threads)
    kernel.add(
        {.cgroup = threads % 3 == 0 ? "/system.slice/daemon.service" : "", .cpu = threads % cpus});
  while (interrupts < kInterrupts) {
    ++interrupts;
    kernel.add(
        {.number = interrupts, .name = "rare", .mask = {interrupts % cpus}, .per_second = 0.5});
  }
}

Duration cpu_time_of_measuring_thread(int pid) {
  const std::string tasks = fmt::format("/proc/{}/task/", pid);
  for (const std::string& id : list_directory(tasks)) {
    if (read_attribute(tasks + id + "/comm") != "berth-noise") continue;
    const std::string counters = must(read_file(tasks + id + "/schedstat"));
    return std::chrono::nanoseconds(std::stoll(counters));
  }
  throw std::runtime_error("the agent has no thread that measures noise");
}

void measure_cost(bool is_noisy, Duration length) {
  const TemporaryDirectory root;
  demo::SimulatedNode node(root.path(), kFullNode);
  ScriptedKernel kernel(root.path(), kFullNode.all_cpus());
  populate(node, kernel, is_noisy);
  kernel.run(200ms);
  // Both run at once, so that a busy host slows them alike.
  const Words paths = {"--host-root", root.path(), "--topology", node.topology_file()};
  Agent measuring(paths);
  Agent without(paths + Words{"--noise-interval=0s"});
  const auto extra_cpu = [&] {
    return cpu_time(measuring.process().pid()) - cpu_time(without.process().pid());
  };
  std::this_thread::sleep_for(10s);  // The first reads are start-up.
  const Duration before = extra_cpu();
  const Duration thread_before = cpu_time_of_measuring_thread(measuring.process().pid());
  std::this_thread::sleep_for(length);
  const double cost = milliseconds(extra_cpu() - before) / to_seconds(length);
  const Duration in_thread =
      cpu_time_of_measuring_thread(measuring.process().pid()) - thread_before;
  const v1::Noise noise = measuring.node().noise();
  fmt::print("{}: {} containers measured, {} with an intruder named\n",
             is_noisy ? "Constant noise" : "All quiet", noise.containers_size(),
             std::ranges::count(noise.containers(), "other_tasks", &v1::ContainerNoise::cause));
  report("CPU of the measuring thread", milliseconds(in_thread) / to_seconds(length), "ms/s",
         is_noisy ? 5 : 1);
  report("CPU over an agent that does not measure", cost, "ms/s", is_noisy ? 5 : 1);
}

}  // namespace

void measure_noise(Duration length) {
  measure_cost(false, length);
  measure_cost(true, length);
}

}  // namespace berth::test
