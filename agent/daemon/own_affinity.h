#pragma once

#include "model/id_set.h"

namespace berth {

// Of a thread; 0 is the caller.
CpuSet allowed_cpus(int thread = 0);

// Keeps this process's threads, and so its children, off the CPUs that workloads have to
// themselves.
class OwnAffinity {
 public:
  // It stays within the CPUs that it was started on, unless none is left: then it takes `others`.
  void keep_off(const CpuSet& exclusive, const CpuSet& others);

 private:
  CpuSet started_on_ = allowed_cpus();
  CpuSet avoided_;
};

}  // namespace berth
