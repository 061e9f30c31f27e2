#pragma once

#include <bit>
#include <cstdint>

namespace berth::qrm {

// A set of NUMA nodes, by their positions in Machine::nodes. Positions rise with the ids, so masks
// compare as the kubelet's do.
using Mask = std::uint64_t;

inline constexpr int kMaxNodes = 64;

constexpr Mask bit(int position) { return Mask{1} << static_cast<unsigned>(position); }
constexpr int count(Mask mask) { return std::popcount(mask); }
constexpr int lowest(Mask mask) { return std::countr_zero(mask); }
constexpr bool has(Mask mask, int position) { return (mask & bit(position)) != 0; }
constexpr bool within(Mask part, Mask whole) { return (part & ~whole) == 0; }

// For range-based loops over a mask's positions, lowest first.
struct Bits {
  Mask rest = 0;

  [[nodiscard]] Bits begin() const { return *this; }
  [[nodiscard]] static Bits end() { return {}; }
  int operator*() const { return lowest(rest); }
  void operator++() { rest &= rest - 1; }
  bool operator==(const Bits&) const = default;
};

}  // namespace berth::qrm
