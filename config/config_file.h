#pragma once

#include <absl/status/status.h>

#include <string>

#include "config/config.h"

namespace berth {

// Reads a YAML file over `config`. The error has a line, "FILE:LINE: cause", for each mistake.
absl::Status read_config_file(const std::string& path, Config& config);

}  // namespace berth
