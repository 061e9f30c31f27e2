#pragma once

// The Node's labels as last seen, so that an agent that starts while the API server is down still
// knows which section of the policies is its own.

#include <absl/status/status.h>

#include <optional>
#include <string>

#include "model/runtime.h"

namespace berth::publish {

inline std::string kept_labels_path(const std::string& state_dir) {
  return state_dir + "/node-labels";
}

// Nothing if the file is missing or of another format.
std::optional<Labels> read_kept_labels(const std::string& state_dir);
absl::Status keep_labels(const std::string& state_dir, const Labels& labels);

}  // namespace berth::publish
