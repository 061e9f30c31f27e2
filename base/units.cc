#include "base/units.h"

#include <absl/strings/str_replace.h>
#include <absl/time/time.h>
#include <fmt/format.h>

#include <array>
#include <charconv>
#include <cmath>

#include "base/text.h"

namespace berth {
namespace {

constexpr std::array<std::string_view, 6> kBinaryUnits = {"", "Ki", "Mi", "Gi", "Ti", "Pi"};
constexpr std::array<std::string_view, 6> kDecimalUnits = {"", "k", "M", "G", "T", "P"};

}  // namespace

absl::StatusOr<Duration> parse_duration(std::string_view text) {
  absl::Duration parsed;
  if (!absl::ParseDuration(std::string(trim(text)), &parsed) || parsed < absl::ZeroDuration()) {
    return absl::InvalidArgumentError(
        fmt::format("'{}' is not a duration with a unit, such as 500ms, 10s or 1m", excerpt(text)));
  }
  return absl::ToChronoNanoseconds(parsed);
}

std::string format_duration(Duration duration) {
  return absl::FormatDuration(absl::FromChrono(duration));
}

absl::StatusOr<WallTime> parse_time(std::string_view text) {
  const std::string spelt = absl::StrReplaceAll(lower_case(trim(text)), {{"utc", "z"}, {"t", " "}});
  for (const char* format : {"%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M %Ez",
                             "%Y-%m-%d %H:%M:%E*S", "%Y-%m-%d %H:%M:%E*S %Ez"}) {
    absl::Time time;
    // The bounds keep a two-digit year from meaning the first century.
    if (absl::ParseTime(format, spelt, &time, nullptr) && time > absl::UnixEpoch() &&
        time < absl::FromChrono(WallTime::max()))
      return absl::ToChronoTime(time);
  }
  return absl::InvalidArgumentError(fmt::format(
      "'{}' is not a time such as 2027-01-15 or 2027-01-15T18:00:00+01:00", excerpt(text)));
}

std::string format_time(WallTime time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", absl::FromChrono(time), absl::UTCTimeZone());
}

absl::StatusOr<std::uint64_t> parse_bytes(std::string_view text) {
  text = trim(text);
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  std::string_view unit = trim(text.substr(static_cast<std::size_t>(end - text.data())));
  if (unit.ends_with('B')) unit.remove_suffix(1);
  for (std::size_t power = 0; error == std::errc() && power < kBinaryUnits.size(); ++power) {
    const bool binary = unit == kBinaryUnits.at(power);
    if (!binary && unit != kDecimalUnits.at(power)) continue;
    const double bytes = number * std::pow(binary ? 1024.0 : 1000.0, power);
    if (bytes >= 0 && bytes < 0x1p63) return static_cast<std::uint64_t>(std::llround(bytes));
  }
  return absl::InvalidArgumentError(
      fmt::format("'{}' is not a size, such as 65536, 512Ki or 64Mi", excerpt(text)));
}

std::string format_bytes(std::uint64_t bytes) {
  auto value = static_cast<double>(bytes);
  std::size_t power = 0;
  for (; value >= 1024 && power + 1 < kBinaryUnits.size(); ++power) value /= 1024;
  const double rounded = value < 10 ? std::round(value * 10) / 10 : std::round(value);
  return fmt::format("{:g}{}", rounded, kBinaryUnits.at(power));
}

}  // namespace berth
