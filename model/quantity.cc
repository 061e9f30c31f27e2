#include "model/quantity.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.h"

namespace berth {
namespace {

constexpr std::array<std::string_view, 7> kBinarySuffixes = {"",   "Ki", "Mi", "Gi",
                                                             "Ti", "Pi", "Ei"};
// From 10^-9, in steps of a thousand.
constexpr std::array<std::string_view, 10> kDecimalSuffixes = {"n", "u", "m", "",  "k",
                                                               "M", "G", "T", "P", "E"};
constexpr std::uint64_t kLargestMilli = (std::uint64_t{1} << 50U) * 1000;

struct Scale {
  int power_of_ten = 0;
  int power_of_1024 = 0;
};

std::optional<Scale> parse_suffix(std::string_view suffix) {
  if (const auto* found = std::ranges::find(kBinarySuffixes, suffix);
      found != kBinarySuffixes.end())
    return Scale{.power_of_1024 = static_cast<int>(found - kBinarySuffixes.begin())};
  if (const auto* found = std::ranges::find(kDecimalSuffixes, suffix);
      found != kDecimalSuffixes.end())
    return Scale{.power_of_ten = (3 * static_cast<int>(found - kDecimalSuffixes.begin())) - 9};
  if (suffix[0] != 'e' && suffix[0] != 'E') return std::nullopt;
  suffix.remove_prefix(suffix.substr(1).starts_with('+') ? 2 : 1);
  const auto exponent = parse_number<std::int16_t>(suffix);
  if (!exponent || suffix != trim(suffix)) return std::nullopt;
  return Scale{.power_of_ten = *exponent};
}

// Long multiplication, since the digits may be more than any integer holds.
void multiply(std::string& digits, int factor) {
  int carry = 0;
  for (auto digit = digits.rbegin(); digit != digits.rend(); ++digit) {
    carry += (*digit - '0') * factor;
    *digit = static_cast<char>('0' + (carry % 10));
    carry /= 10;
  }
  digits.insert(0, std::to_string(carry));
}

// digits * 10^power, rounded up. Nothing if it overflows.
std::optional<std::uint64_t> shifted(std::string digits, int power) {
  digits.append(std::max(power, 0), '0');
  const std::size_t kept =
      digits.size() - std::min<std::size_t>(digits.size(), std::max(-power, 0));
  const auto whole = parse_number<std::int64_t>('0' + digits.substr(0, kept));
  if (!whole) return std::nullopt;
  return static_cast<std::uint64_t>(*whole) +
         (digits.find_first_not_of('0', kept) != std::string::npos ? 1 : 0);
}

}  // namespace

absl::StatusOr<Quantity> Quantity::parse(std::string_view text) {
  const auto refuse = [&](std::string_view why) {
    return absl::InvalidArgumentError(fmt::format("'{}' {}", excerpt(text), why));
  };
  std::string_view rest = trim(text);
  const bool negative = rest.starts_with('-');
  if (negative || rest.starts_with('+')) rest.remove_prefix(1);
  const std::string_view number = rest.substr(0, rest.find_first_not_of("0123456789."));
  const std::vector<std::string_view> sides = split(number, '.');
  const std::string_view fraction = sides.size() > 1 ? sides[1] : "";
  std::string digits = std::string(sides[0]) + std::string(fraction);
  const std::optional<Scale> scale = parse_suffix(rest.substr(number.size()));
  constexpr std::size_t kMostDigits = 64;
  if (digits.empty() || digits.size() > kMostDigits || sides.size() > 2 || !scale)
    return refuse("is not a quantity, such as 2, 500m, 1.5Gi or 129e6");

  for (int i = 0; i < scale->power_of_1024; ++i) multiply(digits, 1024);
  const auto milli = shifted(digits, scale->power_of_ten + 3 - static_cast<int>(fraction.size()));
  if (negative && milli != 0U) return refuse("is negative");
  if (!milli || *milli > kLargestMilli) return refuse("is more than 1Pi");
  return from_milli(*milli);
}

std::string Quantity::str() const {
  if (!is_whole()) return fmt::format("{}m", milli());
  std::uint64_t value = units_;
  std::size_t power = 0;
  for (; value > 0 && value % 1024 == 0; ++power) value /= 1024;
  return fmt::format("{}{}", value, kBinarySuffixes.at(power));
}

}  // namespace berth
