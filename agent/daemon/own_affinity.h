#pragma once

#include "model/id_set.h"

namespace berth {

// The CPU affinity of a thread; 0 means the calling thread.
CpuSet allowed_cpus(int thread = 0);

// As OwnAffinity::keep_off(), but once, and for the calling thread alone.
void keep_thread_off(const CpuSet& exclusive, const CpuSet& others);

// Keeps this process's threads, and so its children, off the CPUs that workloads have to
// themselves.
class OwnAffinity {
 public:
  // Moves the threads to the CPUs that the process started on, less `exclusive`. If that leaves
  // none, moves them to `others`, less `exclusive`.
  void keep_off(const CpuSet& exclusive, const CpuSet& others);

 private:
  CpuSet started_on_ = allowed_cpus();
  CpuSet avoided_;
};

}  // namespace berth
