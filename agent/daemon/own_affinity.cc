#include "agent/daemon/own_affinity.h"

#include <sched.h>

#include <vector>

#include "base/os/files.h"

namespace berth {
namespace {

// A CPU affinity mask of any size. A single cpu_set_t has room for only 1,024 CPUs.
class CpuMask {
 public:
  [[nodiscard]] std::size_t bytes() const { return sets_.size() * sizeof(cpu_set_t); }
  cpu_set_t* data() { return sets_.data(); }

 private:
  std::vector<cpu_set_t> sets_{(kMaxId / CPU_SETSIZE) + 1};
};

// Fails if the agent's cpuset has none of `cpus`. 0 is the calling thread.
bool move_thread(int thread, const CpuSet& cpus) {
  CpuMask mask;
  for (const int cpu : cpus) CPU_SET_S(cpu, mask.bytes(), mask.data());
  return ::sched_setaffinity(thread, mask.bytes(), mask.data()) == 0;
}

bool move_threads(const CpuSet& cpus) {
  if (!move_thread(0, cpus)) return false;
  // Twice, since a thread that is yet to be moved may start another.
  for (int pass = 0; pass < 2; ++pass) {
    for (const std::string& thread : list_directory("/proc/self/task"))
      move_thread(parse_number<int>(thread).value_or(0), cpus);
  }
  return true;
}

}  // namespace

CpuSet allowed_cpus(int thread) {
  CpuMask mask;
  CpuSet cpus;
  if (::sched_getaffinity(thread, mask.bytes(), mask.data()) != 0) return cpus;
  for (int cpu = 0, left = CPU_COUNT_S(mask.bytes(), mask.data()); left > 0; ++cpu) {
    if (!CPU_ISSET_S(cpu, mask.bytes(), mask.data())) continue;
    cpus.insert(cpu);
    --left;
  }
  return cpus;
}

void keep_thread_off(const CpuSet& exclusive, const CpuSet& others) {
  const CpuSet allowed = allowed_cpus();
  if (allowed.intersects(exclusive) && !move_thread(0, allowed - exclusive))
    move_thread(0, others - exclusive);
}

void OwnAffinity::keep_off(const CpuSet& exclusive, const CpuSet& others) {
  // Before Linux 6.2, a change to the agent's cpuset resets its affinity, so check that too.
  if (std::exchange(avoided_, exclusive) == exclusive && !allowed_cpus().intersects(exclusive))
    return;
  if (!move_threads(started_on_ - exclusive)) move_threads(others - exclusive);
}

}  // namespace berth
