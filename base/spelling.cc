#include "base/spelling.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/text.h"

namespace berth {
namespace {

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

}  // namespace

bool is_misspelling(const std::string& given, std::string_view name) {
  return given != name && edit_distance(lower_case(excerpt(given)), lower_case(name)) <= 2;
}

std::string unknown_name(std::string_view what, const std::string& given, const Names& valid) {
  const std::string lower = lower_case(excerpt(given));
  // Prefer a name that contains what was typed to one that merely has the same length.
  const std::string_view nearest = std::ranges::min(valid, {}, [&](std::string_view name) {
    return std::pair(name.find(lower) == std::string_view::npos, edit_distance(lower, name));
  });
  return fmt::format("unknown {} '{}'; did you mean '{}'?", what, excerpt(given), nearest);
}

}  // namespace berth
