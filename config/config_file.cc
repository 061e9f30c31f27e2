#include "config/config_file.h"

#include <fmt/format.h>
#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "agent/reconcile/checks/check.h"
#include "model/status.h"
#include "providers/os/files.h"

namespace berth {
namespace {

using Names = std::vector<std::string_view>;

constexpr std::string_view kSilenceKey = "silence";
constexpr std::size_t kMaxListItems = 1000;

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

std::string unknown(std::string_view what, const std::string& given, const Names& valid) {
  const std::string lower = lower_case(excerpt(given));
  // A name that holds what was typed beats one that merely has the same length.
  const std::string_view nearest = std::ranges::min(valid, {}, [&](std::string_view name) {
    return std::pair(name.find(lower) == std::string_view::npos, edit_distance(lower, name));
  });
  return fmt::format("unknown {} '{}'; did you mean '{}'?", what, excerpt(given), nearest);
}

class FileReader {
 public:
  FileReader(std::string path, Config& config) : path_(std::move(path)), config_(&config) {}

  void read(const std::string& text) {
    try {
      bool seen = false;
      for (const YAML::Node& document : YAML::LoadAll(text)) {
        if (document.IsNull()) continue;
        if (std::exchange(seen, true))
          complain(document.Mark(), "a second YAML document; merge it into the first");
        read_settings(document);
      }
    } catch (const YAML::DeepRecursion& error) {
      complain(error.mark, "nested too deeply");
    } catch (const YAML::Exception& error) {
      complain(error.mark, "not valid YAML: " + error.msg);
    }
  }

  [[nodiscard]] absl::Status result() const {
    if (mistakes_.empty()) return absl::OkStatus();
    return absl::InvalidArgumentError(fmt::format("{}", fmt::join(mistakes_, "\n")));
  }

 private:
  void complain(const YAML::Mark& where, const std::string& what) {
    constexpr std::size_t kMost = 20;
    if (mistakes_.size() < kMost)
      mistakes_.push_back(fmt::format("{}:{}: {}", path_, where.line + 1, printable(what)));
  }

  // Calls visit(key, its place, value) for each valid key of a mapping.
  template <typename Visit>
  void for_each_key(const YAML::Node& mapping, const Names& valid, const Visit& visit) {
    if (!mapping.IsMap()) {
      complain(mapping.Mark(),
               fmt::format("expected keys with values, such as '{}: ...'", valid.front()));
      return;
    }
    std::set<std::string> seen;
    for (const auto& entry : mapping) {
      const std::string key = entry.first.Scalar();
      if (key == "<<") {
        complain(entry.first.Mark(), "YAML merge keys are not supported; write the keys out");
      } else if (std::ranges::count(valid, key) == 0) {
        complain(entry.first.Mark(), unknown("key", key, valid));
      } else if (!seen.insert(key).second) {
        complain(entry.first.Mark(), key + " is set twice");
      } else if (entry.second.size() > kMaxListItems) {
        complain(entry.first.Mark(), fmt::format("{}: more than {} items", key, kMaxListItems));
      } else {
        visit(key, entry.first.Mark(), entry.second);
      }
    }
  }

  void read_settings(const YAML::Node& document) {
    Names keys;
    for (const Setting& setting : all_settings()) keys.push_back(setting.key);
    keys.push_back(kSilenceKey);
    for_each_key(document, keys,
                 [&](const std::string& key, const YAML::Mark& where, const YAML::Node& value) {
                   if (key != kSilenceKey) {
                     read_setting(*std::ranges::find(all_settings(), key, &Setting::key), where,
                                  value);
                   } else if (value.IsSequence() || value.IsNull()) {
                     for (const YAML::Node& entry : value) read_silence(entry);
                   } else {
                     complain(where, "silence: expected a list, such as [{kind: split_core}]");
                   }
                 });
  }

  void read_setting(const Setting& setting, const YAML::Mark& where, const YAML::Node& value) {
    std::vector<std::string> texts;
    bool well_formed = value.IsScalar() || (setting.is_list && !value.IsMap());
    if (value.IsScalar()) texts.push_back(value.Scalar());
    if (value.IsSequence()) {
      for (const YAML::Node& item : value) {
        well_formed = well_formed && item.IsScalar();
        texts.push_back(item.Scalar());
      }
    }
    if (!well_formed) {
      complain(where,
               fmt::format("{}: expected {} ({})", setting.key,
                           setting.is_list ? "a list of values" : "one value", setting.type));
    } else if (const absl::Status status = setting.parse(texts, *config_); !status.ok()) {
      complain(where, message_of(with_context(status, setting.key)));
    }
  }

  void read_silence(const YAML::Node& entry) {
    Names kinds;
    for (const Check& check : all_checks()) kinds.push_back(check.kind);
    Silence silence;
    for_each_key(entry, {"kind", "namespace", "pod"},
                 [&](const std::string& key, const YAML::Mark& where, const YAML::Node& value) {
                   if (!value.IsScalar()) {
                     complain(where, key + ": expected one value");
                   } else if (key == "kind") {
                     silence.kind = value.Scalar();
                     if (std::ranges::count(kinds, silence.kind) == 0)
                       complain(where, unknown("kind", silence.kind, kinds));
                   } else if (const auto pattern = Pattern::compile(value.Scalar()); pattern.ok()) {
                     (key == "pod" ? silence.pod : silence.namespace_name) = *pattern;
                   } else {
                     complain(where, message_of(with_context(pattern.status(), key)));
                   }
                 });
    if (entry.IsMap() && !entry["kind"]) complain(entry.Mark(), "a silence needs a kind");
    config_->silence.push_back(std::move(silence));
  }

  std::string path_;
  Config* config_;
  std::vector<std::string> mistakes_;
};

}  // namespace

absl::Status read_config_file(const std::string& path, Config& config) {
  ASSIGN_OR_RETURN(const std::string text, read_text_file(path, kMiB));
  FileReader reader(path, config);
  reader.read(text);
  return reader.result();
}

}  // namespace berth
