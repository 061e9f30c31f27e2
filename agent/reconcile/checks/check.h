#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "agent/reconcile/node_view.h"
#include "base/units.h"

namespace berth {

// By resource and id.
using DeviceIds = std::set<std::pair<std::string, std::string>>;

// What a check may look at. The readings of its sources are never null.
struct CheckInput {
  const NodeView& view;
  const Readings& readings;
  const ReportSettings& settings;
  const DeviceIds& once_allocatable;
  std::string_view kind;  // Of the check that is being run.
};

// What a check sees now. It becomes a finding when it has lasted for the check's hold.
struct Suspicion {
  const PodView* pod = nullptr;              // Null if it is about the node.
  const ContainerView* container = nullptr;  // Null if it is about the node or a whole pod.
  std::optional<Severity> severity;          // If not the check's own.
  std::string cause;                         // When this changes, the hold starts again.
  std::string message;
  std::string remedy;
};

using Suspicions = std::vector<Suspicion>;

struct Check {
  std::string_view kind;
  Severity severity = Severity::kInfo;
  // Without any of these the check is unknown.
  std::vector<Source> sources;
  Duration pending_for{};
  Suspicions (*run)(const CheckInput&) = nullptr;
};

const std::vector<Check>& all_checks();

Suspicions find_cpu_conflict(const CheckInput& input);
Suspicions find_cpu_intruder(const CheckInput& input);
Suspicions find_cpu_unknown(const CheckInput& input);
Suspicions find_cpuset_drift(const CheckInput& input);
Suspicions find_device_lost(const CheckInput& input);
Suspicions find_device_numa_mismatch(const CheckInput& input);
Suspicions find_device_numa_unknown(const CheckInput& input);
Suspicions find_device_offer_refused(const CheckInput& input);
Suspicions find_gpu_nic_distant(const CheckInput& input);
Suspicions find_gpu_unassigned_use(const CheckInput& input);
Suspicions find_irq_on_exclusive_cpu(const CheckInput& input);
Suspicions find_mems_drift(const CheckInput& input);
Suspicions find_numa_misaligned(const CheckInput& input);
Suspicions find_pcie_link_degraded(const CheckInput& input);
Suspicions find_placement_trouble(const CheckInput& input);
Suspicions find_remote_memory(const CheckInput& input);
Suspicions find_resource_lost(const CheckInput& input);
Suspicions find_split_core(const CheckInput& input);

}  // namespace berth
