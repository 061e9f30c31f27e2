#include "model/pattern.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

#include "model/text.h"

namespace berth {

absl::StatusOr<Pattern> Pattern::compile(const std::string& expression) {
  Pattern pattern;
  pattern.compiled_ = std::make_shared<const RE2>(expression, RE2::Quiet);
  if (!pattern.compiled_->ok()) {
    return absl::InvalidArgumentError(fmt::format("'{}' is not an RE2 expression: {}",
                                                  excerpt(expression), pattern.compiled_->error()));
  }
  return pattern;
}

bool Pattern::matches(std::string_view text) const {
  return !compiled_ || RE2::FullMatch({text.data(), text.size()}, *compiled_);
}

std::string Pattern::expression() const { return compiled_ ? compiled_->pattern() : ".*"; }

bool Pattern::operator==(const Pattern& other) const { return expression() == other.expression(); }

bool matches_any(const std::vector<Pattern>& patterns, std::string_view text) {
  return std::ranges::any_of(patterns, [&](const Pattern& one) { return one.matches(text); });
}

}  // namespace berth
