#pragma once

#include <absl/status/status.h>

#include <string>
#include <vector>

#include "model/workload.h"

namespace berth {

struct Manifests {
  std::vector<PodSpec> pods;       // One for each replica.
  std::vector<std::string> notes;  // On what was left out.
  std::size_t bytes = 0;           // Of the pods, roughly.
};

// Adds the pods of a YAML or JSON text. The error has a line, "NAME:LINE: cause", for each mistake.
absl::Status read_manifests(const std::string& name, const std::string& text, Manifests& manifests);

}  // namespace berth
