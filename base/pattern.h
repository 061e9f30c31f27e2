#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace re2 {
class RE2;
}

namespace berth {

// An RE2 expression that must match the whole text. A default one matches everything.
class Pattern {
 public:
  // What repeats may add to the instructions of an expression: ".{1,253}" takes about 2,500.
  static constexpr int kMostRepeated = 4000;

  static absl::StatusOr<Pattern> compile(const std::string& expression);

  [[nodiscard]] bool matches(std::string_view text) const;
  // ".*" for a default one.
  [[nodiscard]] std::string expression() const;
  // In instructions of about 16 bytes.
  [[nodiscard]] int size() const;
  bool operator==(const Pattern& other) const;

 private:
  std::shared_ptr<const re2::RE2> compiled_;
};

bool matches_any(const std::vector<Pattern>& patterns, std::string_view text);

}  // namespace berth
