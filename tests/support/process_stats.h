#pragma once

#include <string_view>

#include "base/units.h"

namespace berth::test {

// With the children that it has waited for, which is where NVML runs.
Duration cpu_time(int pid);
// A number of /proc/PID/status, such as "Threads:".
double status_field(int pid, std::string_view name);
inline double peak_mebibytes(int pid) { return status_field(pid, "VmHWM:") / 1024; }
int descriptors_of(int pid);

}  // namespace berth::test
