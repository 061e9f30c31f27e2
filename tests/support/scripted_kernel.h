#pragma once

// The counters of a busy kernel, as files below a host root. Each grows at a set rate.

#include <map>
#include <string>
#include <thread>
#include <vector>

#include "base/units.h"
#include "model/id_set.h"

namespace berth::test {

struct ScriptedThread {
  std::string cgroup;  // Its path in the hierarchy. Kernel threads have the root's, which is empty.
  std::string command = "main";
  int cpu = 0;
  double run_share = 0;
  double wait_share = 0;  // Its cgroup's pressure grows by as much.
  double arrivals_per_second = 0;
};

struct ScriptedInterrupt {
  int number = 0;
  std::string name;
  CpuSet mask;  // It is delivered to the first.
  int numa_node = -1;
  double per_second = 0;
  bool is_managed = false;
};

class ScriptedKernel {
 public:
  ScriptedKernel(std::string root, CpuSet cpus);

  // Returns its id. Threads are added before run().
  int add(const ScriptedThread& thread);
  // One that fires is added before run().
  void add(const ScriptedInterrupt& interrupt);
  // Writes the counters that often, until freeze().
  void run(Duration period = std::chrono::milliseconds(20));
  void freeze() { writer_ = {}; }

  [[nodiscard]] std::string mask_path(int interrupt) const;
  [[nodiscard]] std::string mask_of(int interrupt) const;

  double steal_share = 0;
  int pressure_dilution = 1;  // The kernel averages a cgroup's pressure over its busy CPUs.
  std::map<int, double> nameless_arrivals_per_second;  // By CPU: of tasks that end at once.

 private:
  [[nodiscard]] std::string thread_folder(int id) const;
  void write_counters(double seconds) const;

  std::string root_;
  CpuSet cpus_;
  int next_id_ = 100'000;
  std::map<int, ScriptedThread> busy_threads_;
  std::map<std::string, std::string> thread_lists_;  // By cgroup.
  std::vector<double> interrupt_rates_ = {0};
  std::jthread writer_;
};

}  // namespace berth::test
