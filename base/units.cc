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
  // Abseil knows no days, so their number is read as hours, and multiplied.
  const std::string spelt(trim(text));
  const std::size_t after_days = spelt.find('d') + 1;
  const std::string rest = spelt.substr(after_days);
  absl::Duration days;
  absl::Duration parsed;
  if ((after_days > 0 && !absl::ParseDuration(spelt.substr(0, after_days - 1) + 'h', &days)) ||
      !absl::ParseDuration(after_days > 0 && rest.empty() ? "0" : rest, &parsed) ||
      std::min(days, parsed) < absl::ZeroDuration()) {
    return absl::InvalidArgumentError(
        fmt::format("'{}' is not a duration with a unit, such as 500ms, 10s or 1m", excerpt(text)));
  }
  return absl::ToChronoNanoseconds(days * 24 + parsed);
}

std::string format_duration(Duration duration) {
  return absl::FormatDuration(absl::FromChrono(duration));
}

std::string format_age(Duration age) {
  const auto seconds = std::chrono::duration_cast<std::chrono::seconds>(age).count();
  for (const auto& [length, unit] : {std::pair(86'400, 'd'), {3600, 'h'}, {60, 'm'}}) {
    if (seconds >= 2 * length) return fmt::format("{}{}", seconds / length, unit);
  }
  return fmt::format("{}s", std::max<std::int64_t>(seconds, 0));
}

absl::StatusOr<WallTime> parse_time(std::string_view text, const absl::TimeZone& zone) {
  const std::string spelt = absl::StrReplaceAll(lower_case(trim(text)), {{"utc", "z"}, {"t", " "}});
  for (const char* format : {"%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M %Ez",
                             "%Y-%m-%d %H:%M:%E*S", "%Y-%m-%d %H:%M:%E*S %Ez"}) {
    absl::Time time;
    // The bounds keep a two-digit year from meaning the first century.
    if (absl::ParseTime(format, spelt, zone, &time, nullptr) && time > absl::UnixEpoch() &&
        time < absl::FromChrono(WallTime::max()))
      return absl::ToChronoTime(time);
  }
  return absl::InvalidArgumentError(fmt::format(
      "'{}' is not a time such as 2027-01-15 or 2027-01-15T18:00:00+01:00", excerpt(text)));
}

absl::StatusOr<WallTime> parse_past_time(std::string_view text, WallTime now,
                                         const absl::TimeZone& zone) {
  const std::string spelt = absl::StrReplaceAll(lower_case(trim(text)), {{" ago", ""}});
  if (spelt == "now") return now;
  if (const auto age = parse_duration(spelt); age.ok())
    return now - std::min<Duration>(*age, now.time_since_epoch());
  if (const auto time = parse_time(spelt, zone); time.ok()) return *time;
  // A time of day may name a zone in which it is tomorrow already, or still yesterday.
  const absl::CivilDay today = absl::ToCivilDay(absl::FromChrono(now), zone);
  for (absl::CivilDay day = today + 1; day >= today - 2 && !spelt.empty(); --day) {
    const auto time = parse_time(absl::FormatCivilTime(day) + ' ' + spelt, zone);
    if (time.ok() && *time <= now) return *time;
  }
  return absl::InvalidArgumentError(
      fmt::format("'{}' is not a time such as 12h, 03:00 or 2027-01-15T18:00:00Z", excerpt(text)));
}

std::string format_exact_time(WallTime time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::FromChrono(time), absl::UTCTimeZone());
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
