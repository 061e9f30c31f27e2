#include "config/config_source.h"

#include "base/os/environment.h"
#include "base/status.h"
#include "base/text.h"
#include "config/config_file.h"

namespace berth {
ConfigSource ConfigSource::from_process(const std::string& file, SettingValues flags) {
  ConfigSource source{.file = file.empty() ? environment_variable("BERTH_CONFIG") : file,
                      .flags = std::move(flags)};
  source.file_required = !source.file.empty();
  if (!source.file_required) source.file = kDefaultConfigFile;
  for (const Setting& setting : all_settings()) {
    const std::string text = environment_variable(setting.variable());
    if (text.empty()) continue;
    std::vector<std::string>& values = source.environment[std::string(setting.key)];
    for (const std::string_view item :
         setting.is_list ? split(text, ',') : std::vector<std::string_view>{text}) {
      values.emplace_back(trim(item));
    }
  }
  return source;
}

absl::StatusOr<Config> ConfigSource::load() const {
  Config config = default_config();
  if (!file.empty()) {
    absl::Status status = read_config_file(file, config);
    if (!status.ok() && (file_required || !absl::IsNotFound(status))) return status;
  }
  for (const Setting& setting : all_settings()) {
    if (const auto given = flags.find(setting.key); given != flags.end()) {
      RETURN_IF_ERROR(with_context(setting.parse(given->second, config), setting.flag()));
    } else if (const auto set = environment.find(setting.key); set != environment.end()) {
      RETURN_IF_ERROR(with_context(setting.parse(set->second, config), setting.variable()));
    }
  }
  return config;
}

}  // namespace berth
