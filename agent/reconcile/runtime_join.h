#pragma once

#include "agent/reconcile/node_view.h"

namespace berth {

// Gives the kubelet's pods what the runtime and the kernel know of them, and adds the running
// pods and containers that the kubelet does not list. Needs the runtime's reading.
void join_runtime(const Readings& readings, const ReportSettings& settings, bool runtime_is_current,
                  std::vector<PodView>& pods);

// Whether a container of the pod has exactly the CPUs that this entry of the checkpoint gives it.
bool fits_entry(const PodView& pod, const std::map<std::string, CpuSet>& entry);

}  // namespace berth
