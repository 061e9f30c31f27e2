#pragma once

#include <algorithm>

#include "base/units.h"

namespace berth {

// Delays that double after each failure, up to a limit.
struct Backoff {
  Duration first{};
  Duration longest{};

  // The delay after this many failures in a row. Fewer than one count as one.
  [[nodiscard]] constexpr Duration after(int failures) const {
    Duration delay = first;
    for (int i = 1; i < failures && delay < longest; ++i) delay *= 2;
    return std::min(delay, longest);
  }
};

}  // namespace berth
