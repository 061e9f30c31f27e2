#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <vector>

#include "config/config.h"
#include "protos/berth.pb.h"

namespace berth {

struct Removal {
  v1::ReleaseResponse containers;
  std::vector<std::string> failures;  // Running the removal again may fix these.
};

// Undoes all that an agent with this config has done to the node and the cluster. It goes on past
// what fails, and can be run again. An error means that nothing was touched.
absl::StatusOr<Removal> remove_from_node(const Config& config);

}  // namespace berth
