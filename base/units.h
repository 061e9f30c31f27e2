#pragma once

#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace berth {

using Duration = std::chrono::nanoseconds;
using Clock = std::chrono::steady_clock;
using TimePoint = Clock::time_point;
using WallTime = std::chrono::system_clock::time_point;

inline constexpr std::uint64_t kKiB = 1024;
inline constexpr std::uint64_t kMiB = 1024 * kKiB;
inline constexpr std::uint64_t kGiB = 1024 * kMiB;

inline double to_seconds(Duration duration) {
  return std::chrono::duration<double>(duration).count();
}

// As Go writes them, "250ms", "1.5s" and "1m30s", or with days first: "14d", "1d12h".
absl::StatusOr<Duration> parse_duration(std::string_view text);
std::string format_duration(Duration duration);

// Rounded down, as kubectl shows an age: "45s", "12m", "7h", "3d".
std::string format_age(Duration age);

// "2027-01-15", or with a time such as "2027-01-15T18:00:00+01:00". With no zone it is in `zone`.
absl::StatusOr<WallTime> parse_time(std::string_view text,
                                    const absl::TimeZone& zone = absl::UTCTimeZone());
// The same, or "12h" for that long before `now`, or "03:00" for the last time that it was so late.
absl::StatusOr<WallTime> parse_past_time(std::string_view text, WallTime now,
                                         const absl::TimeZone& zone);
// "2027-01-15T17:00:00Z".
std::string format_time(WallTime time);
// "2027-01-15T17:00:00.250Z".
std::string format_exact_time(WallTime time);

// "67108864", "64Mi", "64MiB", "17.8M".
absl::StatusOr<std::uint64_t> parse_bytes(std::string_view text);
// Rounded for people: "384Mi", "2.2Gi".
std::string format_bytes(std::uint64_t bytes);

}  // namespace berth
