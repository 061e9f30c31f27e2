#pragma once

#include <map>
#include <string>
#include <vector>

#include "config/config.h"

namespace berth {

inline constexpr const char* kDefaultConfigFile = "/etc/berth/config.yaml";

// Values by setting key.
using SettingValues = std::map<std::string, std::vector<std::string>, std::less<>>;

// Where the settings come from. A flag beats the environment, which beats the file.
struct ConfigSource {
  std::string file;  // Empty for none.
  bool file_required = true;
  SettingValues environment;
  SettingValues flags;

  // With this process's environment. An empty `file` means $BERTH_CONFIG, or else the default
  // file, which may be absent.
  static ConfigSource from_process(const std::string& file, SettingValues flags);

  [[nodiscard]] absl::StatusOr<Config> load() const;
};

}  // namespace berth
