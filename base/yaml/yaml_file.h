#pragma once

#include <absl/status/status.h>
#include <yaml-cpp/yaml.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/pattern.h"

namespace berth {

using Names = std::vector<std::string_view>;

// Keys count, and an alias counts as what it stands for. yaml-cpp takes 500 bytes for each.
inline constexpr std::size_t kMostValuesInAgent = 200'000;
inline constexpr std::size_t kMostValuesInCommand = 1'000'000;

// Throws YAML::Exception.
std::vector<YAML::Node> load_documents(const std::string& text,
                                       std::size_t most_values = kMostValuesInAgent);

// "unknown key 'pol'; did you mean 'policy'?"
std::string unknown_name(std::string_view what, const std::string& given, const Names& valid);

// Whether `given` is a letter or two away from `name`, or differs in case.
bool is_misspelling(const std::string& given, std::string_view name);

// Reads a file that a person wrote, and collects its mistakes, each as "FILE:LINE: cause".
class YamlFile {
 public:
  // A value, with the key that it stands under. A null or an alias has no line of its own.
  struct Entry {
    std::string key;
    YAML::Mark mark;
    YAML::Node value;

    [[nodiscard]] int line() const { return mark.line + 1; }
  };
  using Visit = std::function<void(const Entry&)>;

  explicit YamlFile(std::string name) : name_(std::move(name)) {}

  // Visits each document that is not empty.
  void for_each_document(const std::string& text, const Visit& visit,
                         std::size_t most_values = kMostValuesInAgent);
  // With `valid` empty, any key will do. Merge keys are followed, and null is an empty mapping.
  void for_each_key(const Entry& mapping, const Names& valid, const Visit& visit);
  // Null is an empty list.
  void for_each_item(const Entry& list, const Visit& visit);
  // Records a mistake and returns nothing if the entry is not a single value.
  std::optional<std::string> scalar(const Entry& entry);
  // One value is a list of one.
  std::vector<std::string> scalars(const Entry& entry);

  // An RE2 expression, or a list of them of which any may match.
  Pattern pattern(const Entry& entry);

  void complain(const Entry& where, const std::string& what);
  // Unless the status is OK, records it as a mistake under the entry's key.
  bool check(const Entry& where, const absl::Status& status);
  [[nodiscard]] absl::Status result() const;

 private:
  void collect(const Entry& mapping, int depth, std::vector<Entry>& entries);

  std::string name_;
  std::vector<std::string> mistakes_;
  int instructions_left_ = 1'000'000;  // Of compiled patterns.
};

}  // namespace berth
