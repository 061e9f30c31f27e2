#pragma once

// The kubelet's dra_manager_state. It is internal to the kubelet, so unknown keys are ignored.

#include <absl/status/statusor.h>

#include <string>
#include <vector>

#include "model/dra.h"

namespace berth {

// The claims come sorted. The error is DataLoss, or Unimplemented for an older kubelet's format.
absl::StatusOr<std::vector<PreparedClaim>> parse_dra_checkpoint(const std::string& text);
absl::StatusOr<std::vector<PreparedClaim>> read_dra_checkpoint(const std::string& path);
std::string print_dra_checkpoint(const std::vector<PreparedClaim>& claims);

}  // namespace berth
