#pragma once

// Which of Berth's policies a plan is to run.

#include <optional>
#include <string>

#include "agent/reconcile/node_state.h"
#include "config/config.h"
#include "protos/plan.pb.h"

namespace berth {

struct AskedPolicy {
  std::optional<qrm::Section> section;  // Nothing if the request names no policy.
  std::string cpu_resource;             // Empty if Berth would not steer the kubelet.
};

absl::StatusOr<AskedPolicy> asked_policy(const NodeState& node, const v1::PlanRequest& request,
                                         Config config);

// The section of the config that fits the node, or the one that the request describes.
absl::StatusOr<qrm::Section> fitting_section(const NodeState& node, const v1::PlanRequest& request,
                                             Config config);

// "closest (the section at line 3)".
std::string title_of(const qrm::Section& section);

}  // namespace berth
