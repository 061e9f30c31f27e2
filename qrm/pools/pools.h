#pragma once

// Katalyst's QoS model. The pools are not stored: they are computed from the allocations and
// requests.

#include "qrm/policy.h"

namespace berth::qrm {

inline constexpr std::string_view kDefaultPool = "share";
inline constexpr std::string_view kReclaimedPool = "reclaim";
inline constexpr std::string_view kSystemPool = "system";

PolicyKind pools_policy();

}  // namespace berth::qrm
