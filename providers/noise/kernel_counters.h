#pragma once

// The text of the kernel's counters and masks.

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/id_set.h"

namespace berth {

// An arrival is a time that a task other than the idle one got the CPU. From /proc/schedstat.
std::map<int, std::uint64_t> parse_cpu_arrivals(std::string_view text);

struct ProcStat {
  std::map<int, double> steal_seconds;  // By CPU.
  // By IRQ number, over all CPUs. The kernel's counts have 32 bits, and wrap.
  std::vector<std::uint32_t> interrupts;
};
ProcStat parse_proc_stat(std::string_view text);

// A thread's schedstat.
struct ThreadCounters {
  std::uint64_t run_ns = 0;
  std::uint64_t wait_ns = 0;
  std::uint64_t arrivals = 0;
};
std::optional<ThreadCounters> parse_thread_counters(std::string_view text);

// A thread's stat.
struct ThreadFacts {
  std::string command;
  bool is_kernel_thread = false;
  std::uint64_t start_time = 0;  // It tells two threads with one id apart.
  int last_cpu = 0;
};
std::optional<ThreadFacts> parse_thread_facts(std::string_view text);

// "ff,000000f0": hexadecimal, highest first.
std::optional<CpuSet> parse_cpu_mask(std::string_view text);

}  // namespace berth
