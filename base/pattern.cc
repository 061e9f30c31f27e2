#include "base/pattern.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"

namespace berth {
namespace {

constexpr std::size_t kLongest = 32 * kKiB;
constexpr int kMostUnicodeClasses = 100;  // One such as \pL takes 30 kB to parse.

int count_unicode_classes(std::string_view expression) {
  int count = 0;
  for (std::size_t at = expression.find('\\'); at < expression.size() - 1;
       at = expression.find('\\', at + 2))
    count += expression[at + 1] == 'p' || expression[at + 1] == 'P' ? 1 : 0;
  return count;
}

}  // namespace

absl::StatusOr<Pattern> Pattern::compile(const std::string& expression) {
  // RE2 parses the whole expression before it applies its own limit on memory.
  if (expression.size() > kLongest)
    return absl::InvalidArgumentError(
        fmt::format("'{}' is longer than {}", excerpt(expression), format_bytes(kLongest)));
  if (count_unicode_classes(expression) > kMostUnicodeClasses)
    return absl::InvalidArgumentError(fmt::format("'{}' has more than {} Unicode classes",
                                                  excerpt(expression), kMostUnicodeClasses));
  Pattern pattern;
  RE2::Options options(RE2::Quiet);
  // This also bounds the cache that matching fills.
  options.set_max_mem(static_cast<std::int64_t>((256 * kKiB) + (64 * expression.size())));
  pattern.compiled_ = std::make_shared<const RE2>(expression, options);
  if (!pattern.compiled_->ok()) {
    return absl::InvalidArgumentError(fmt::format("'{}' is not an RE2 expression: {}",
                                                  excerpt(expression), pattern.compiled_->error()));
  }
  if (pattern.compiled_->ProgramSize() > kMostRepeated + (4 * std::ssize(expression)))
    return absl::InvalidArgumentError(
        fmt::format("'{}' repeats too much; use * or +", excerpt(expression)));
  return pattern;
}

int Pattern::size() const {
  constexpr int kOverhead = 64;
  return compiled_ ? kOverhead + compiled_->ProgramSize() : 0;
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
