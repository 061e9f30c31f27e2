#include "tests/support/scripted_kernel.h"

#include <fmt/format.h>

#include <filesystem>

#include "base/os/files.h"
#include "base/os/waiter.h"
#include "tests/support/agent.h"

namespace berth::test {

ScriptedKernel::ScriptedKernel(std::string root, CpuSet cpus)
    : root_(std::move(root)), cpus_(std::move(cpus)) {
  must(write_file(root_ + "/proc/sys/kernel/random/boot_id", "first-boot\n"));
  must(write_file(root_ + "/sys/devices/system/cpu/online", cpus_.str()));
}

std::string ScriptedKernel::thread_folder(int id) const {
  return fmt::format("{0}/proc/{1}/task/{1}", root_, id);
}

int ScriptedKernel::add(const ScriptedThread& thread) {
  constexpr int kKernelThread = 0x00200000;
  const int id = next_id_++;
  std::string stat = fmt::format("{} ({}) R", id, thread.command);
  const std::map<int, int> fields = {{9, thread.cgroup.empty() ? kKernelThread : 0},
                                     {39, thread.cpu}};
  for (int field = 4; field <= 52; ++field)
    stat += fmt::format(" {}", fields.contains(field) ? fields.at(field) : 0);
  write_tree(thread_folder(id) + '/', {{"stat", stat},
                                       {"schedstat", "0 0 0\n"},
                                       {"cgroup", "0::" + thread.cgroup + '\n'},
                                       {"status", fmt::format("Tgid:\t{}\n", id)}});
  thread_lists_[thread.cgroup] += fmt::format("{}\n", id);
  if (thread.arrivals_per_second > 0) busy_threads_[id] = thread;
  return id;
}

void ScriptedKernel::add(const ScriptedInterrupt& interrupt) {
  const int number = interrupt.number;
  write_tree(root_ + '/',
             {{fmt::format("sys/kernel/irq/{}/actions", number), interrupt.name + '\n'},
              {fmt::format("proc/irq/{}/node", number), std::to_string(interrupt.numa_node)},
              {fmt::format("proc/irq/{}/effective_affinity_list", number),
               std::to_string(interrupt.mask.first())},
              {fmt::format("proc/irq/{}/smp_affinity_list", number), interrupt.mask.str() + '\n'}});
  if (interrupt.is_managed)
    std::filesystem::permissions(mask_path(number), std::filesystem::perms::owner_read);
  if (interrupt.per_second == 0) return;
  if (number >= std::ssize(interrupt_rates_)) interrupt_rates_.resize(number + 1);
  interrupt_rates_[number] = interrupt.per_second;
}

std::string ScriptedKernel::mask_path(int interrupt) const {
  return fmt::format("{}/proc/irq/{}/smp_affinity_list", root_, interrupt);
}

std::string ScriptedKernel::mask_of(int interrupt) const {
  return read_attribute(mask_path(interrupt)).value_or("");
}

void ScriptedKernel::write_counters(double seconds) const {
  std::map<int, double> arrivals = nameless_arrivals_per_second;
  std::map<std::string, double> pressures;
  for (const auto& [id, thread] : busy_threads_) {
    must(write_file(
        thread_folder(id) + "/schedstat",
        fmt::format("{:.0f} {:.0f} {:.0f}\n", 1e9 * thread.run_share * seconds,
                    1e9 * thread.wait_share * seconds, thread.arrivals_per_second * seconds)));
    arrivals[thread.cpu] += thread.arrivals_per_second;
    if (thread.wait_share > 0) pressures[thread.cgroup] = thread.wait_share / pressure_dilution;
  }
  for (const auto& [cgroup, share] : pressures) {
    must(write_file(fmt::format("{}/sys/fs/cgroup{}/cpu.pressure", root_, cgroup),
                    fmt::format("some avg10=0.00 avg60=0.00 avg300=0.00 total={:.0f}\n",
                                1e6 * share * seconds)));
  }
  std::string schedstat = "version 16\ntimestamp 1\n";
  std::string stat = "cpu  0 0 0 0 0 0 0 0 0 0\n";
  for (const int cpu : cpus_) {
    schedstat += fmt::format("cpu{} 0 0 0 0 0 0 1 1 {:.0f}\n", cpu, arrivals[cpu] * seconds);
    // As long as a real file, which has a line for each level of the topology.
    for (int domain = 0; domain < 3; ++domain)
      schedstat += fmt::format("domain{} {:f>72} {:0>100}\n", domain, "", "");
    stat += fmt::format("cpu{} 1 1 1 1 1 1 1 {:.0f} 0 0\n", cpu, 100 * steal_share * seconds);
  }
  stat += "intr 0";
  for (const double rate : interrupt_rates_) stat += fmt::format(" {:.0f}", rate * seconds);
  must(write_file(root_ + "/proc/schedstat", schedstat));
  must(write_file(root_ + "/proc/stat", stat + '\n'));
}

void ScriptedKernel::run(Duration period) {
  for (const auto& [cgroup, list] : thread_lists_)
    must(write_file(fmt::format("{}/sys/fs/cgroup{}/cgroup.threads", root_, cgroup), list));
  const TimePoint start = Clock::now();
  write_counters(0);
  writer_ = std::jthread([this, period, start](const std::stop_token& stop) {
    for (const Waiter waiter; !stop.stop_requested();
         waiter.wait_until(stop, Clock::now() + period))
      write_counters(to_seconds(Clock::now() - start));
  });
}

}  // namespace berth::test
