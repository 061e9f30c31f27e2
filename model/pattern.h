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
  static absl::StatusOr<Pattern> compile(const std::string& expression);

  [[nodiscard]] bool matches(std::string_view text) const;
  // ".*" for a default one.
  [[nodiscard]] std::string expression() const;
  bool operator==(const Pattern& other) const;

 private:
  std::shared_ptr<const re2::RE2> compiled_;
};

bool matches_any(const std::vector<Pattern>& patterns, std::string_view text);

}  // namespace berth
