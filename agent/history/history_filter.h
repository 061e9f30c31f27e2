#pragma once

#include <absl/status/statusor.h>

#include <optional>

#include "base/units.h"
#include "protos/berth.pb.h"

namespace berth::history {

// A GetHistoryRequest that has been checked.
struct Filter {
  static absl::StatusOr<Filter> of(const v1::GetHistoryRequest& request);

  // Whether the event is about the pod, the CPU and the device. Its time is not looked at.
  [[nodiscard]] bool matches(const v1::Event& event) const;

  WallTime since;
  WallTime until = WallTime::max();
  std::optional<WallTime> at;
  v1::PodSelection pod;
  std::optional<int> cpu;
  std::string device;
};

}  // namespace berth::history
