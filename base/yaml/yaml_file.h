#pragma once

#include <absl/status/status.h>
#include <yaml-cpp/yaml.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/pattern.h"
#include "base/spelling.h"

namespace berth {

// Keys count, and an alias counts as what it stands for. yaml-cpp takes 500 bytes for each.
inline constexpr std::size_t kMostValuesInAgent = 200'000;
inline constexpr std::size_t kMostValuesInCommand = 1'000'000;

// Throws YAML::Exception.
std::vector<YAML::Node> load_documents(const std::string& given,
                                       std::size_t most_values = kMostValuesInAgent);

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

  // kubectl keeps the last value of a repeated key, and charts rely on that.
  enum class RepeatedKeys : std::uint8_t { kRefuse, kKeepLast };

  explicit YamlFile(std::string name, RepeatedKeys repeated_keys = RepeatedKeys::kRefuse)
      : name_(std::move(name)), repeated_keys_(repeated_keys) {}

  [[nodiscard]] const std::string& name() const { return name_; }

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
  RepeatedKeys repeated_keys_;
  std::vector<std::string> mistakes_;
  int instructions_left_ = 1'000'000;  // Of compiled patterns.
};

}  // namespace berth
