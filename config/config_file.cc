#include "config/config_file.h"

#include <algorithm>

#include "agent/reconcile/checks/check.h"
#include "base/os/files.h"
#include "base/status.h"
#include "base/yaml/yaml_file.h"
#include "config/device_resources.h"
#include "config/policy_file.h"
#include "config/profile_file.h"

namespace berth {
namespace {

using Entry = YamlFile::Entry;

void read_setting(YamlFile& file, const Entry& entry, Config& config) {
  const Setting& setting = *std::ranges::find(all_settings(), entry.key, &Setting::key);
  std::vector<std::string> texts;
  if (setting.type == kPairType && entry.value.IsMap()) {
    file.for_each_key(entry, {}, [&](const Entry& pair) {
      texts.push_back(pair.key + '=' + file.scalar(pair).value_or(""));
    });
  } else if (setting.is_list) {
    texts = file.scalars(entry);
  } else if (entry.value.IsScalar()) {
    texts = {entry.value.Scalar()};
  } else {
    file.complain(entry, entry.key + ": expected one value (" + std::string(setting.type) + ')');
  }
  constexpr std::size_t kMostValues = 1000;
  file.check(entry, texts.size() > kMostValues ? absl::InvalidArgumentError("more than 1000 items")
                                               : setting.parse(texts, config));
}

Names finding_kinds() {
  Names kinds;
  for (const Check& check : all_checks()) kinds.push_back(check.kind);
  return kinds;
}

Silence read_silence(YamlFile& file, const Entry& item) {
  const Names kinds = finding_kinds();
  Silence silence;
  file.for_each_key(item, {"kind", "namespace", "pod", "reason", "until"}, [&](const Entry& entry) {
    if (entry.key == "kind") {
      silence.kind = file.scalar(entry).value_or(std::string(kinds.front()));
      if (std::ranges::count(kinds, silence.kind) == 0)
        file.complain(entry, unknown_name("kind", silence.kind, kinds));
    } else if (entry.key == "reason") {
      silence.reason = printable(trim(file.scalar(entry).value_or("")));
    } else if (entry.key == "until") {
      const auto until = parse_time(file.scalar(entry).value_or(""));
      if (file.check(entry, until.status())) silence.until = *until;
    } else {
      (entry.key == "pod" ? silence.pod : silence.namespace_name) = file.pattern(entry);
    }
  });
  if (silence.kind.empty()) file.complain(item, "a silence needs a kind");
  return silence;
}

void read_severities(YamlFile& file, const Entry& mapping, Config& config) {
  file.for_each_key(mapping, finding_kinds(), [&](const Entry& entry) {
    const std::string name = file.scalar(entry).value_or("info");
    if (const auto severity = parse_severity(name))
      config.severity[entry.key] = *severity;
    else
      file.complain(entry, unknown_name("severity", name, {"error", "warning", "info"}));
  });
}

}  // namespace

absl::Status read_config_text(const std::string& name, const std::string& text, Config& config) {
  Names keys;
  for (const Setting& setting : all_settings()) keys.push_back(setting.key);
  keys.insert(keys.end(), {"silence", "severity", "policies", "devices", "profiles"});
  YamlFile file(name);
  bool seen = false;
  file.for_each_document(text, [&](const Entry& document) {
    if (std::exchange(seen, true))
      file.complain(document, "a second YAML document; merge it into the first");
    file.for_each_key(document, keys, [&](const Entry& entry) {
      if (entry.key == "silence") {
        file.for_each_item(
            entry, [&](const Entry& item) { config.silence.push_back(read_silence(file, item)); });
      } else if (entry.key == "severity") {
        read_severities(file, entry, config);
      } else if (entry.key == "policies") {
        config.policies = read_sections(file, entry);
      } else if (entry.key == "devices") {
        config.devices = read_device_resources(file, entry);
      } else if (entry.key == "profiles") {
        config.profiles = read_labelled_profiles(file, entry);
      } else {
        read_setting(file, entry, config);
      }
    });
  });
  return file.result();
}

absl::Status read_config_file(const std::string& path, Config& config) {
  ASSIGN_OR_RETURN(const std::string text, read_text_file(path, kMostConfigBytes));
  return read_config_text(path, text, config);
}

}  // namespace berth
