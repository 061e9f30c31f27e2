#pragma once

#include <absl/status/statusor.h>

#include <algorithm>
#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace berth {

// An amount as Kubernetes writes it: "500m", "1.5", "2Gi", "129e6". Like the API server, it keeps
// thousandths and rounds finer parts up.
class Quantity {
 public:
  Quantity() = default;
  explicit Quantity(std::uint64_t units, int thousandths = 0)
      : units_(units), thousandths_(thousandths) {}
  static Quantity from_milli(std::uint64_t milli) {
    return Quantity(milli / 1000, static_cast<int>(milli % 1000));
  }
  // Refuses negative amounts, and those above 1Pi: sums of what is left cannot overflow.
  static absl::StatusOr<Quantity> parse(std::string_view text);

  [[nodiscard]] std::uint64_t rounded_up() const { return units_ + (is_whole() ? 0 : 1); }
  [[nodiscard]] std::uint64_t milli() const { return (units_ * 1000) + thousandths_; }
  [[nodiscard]] bool is_whole() const { return thousandths_ == 0; }
  [[nodiscard]] bool is_zero() const { return units_ == 0 && is_whole(); }
  // Exact, so that parse() gives it back: "1500m", "8", "16Gi".
  [[nodiscard]] std::string str() const;
  auto operator<=>(const Quantity&) const = default;
  // A sum stops at 8Pi, so that no number of terms overflows. A difference stops at zero.
  friend Quantity operator+(Quantity a, Quantity b) {
    return from_milli(std::min(a.milli() + b.milli(), std::uint64_t{1000} << 53U));
  }
  friend Quantity operator-(Quantity a, Quantity b) {
    return from_milli(a.milli() - std::min(a.milli(), b.milli()));
  }

 private:
  std::uint64_t units_ = 0;
  int thousandths_ = 0;
};

}  // namespace berth
