#pragma once

#include <absl/status/status.h>

#include <string>

#include "config/config.h"

namespace berth {

inline constexpr std::size_t kMostConfigBytes = kMiB;

// Both read YAML over `config`. The error has a line, "FILE:LINE: cause", for each mistake.
absl::Status read_config_file(const std::string& path, Config& config);
absl::Status read_config_text(const std::string& name, const std::string& text, Config& config);

}  // namespace berth
