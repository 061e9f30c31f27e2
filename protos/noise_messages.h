#pragma once

#include <absl/status/statusor.h>

#include "model/noise.h"
#include "protos/noise.pb.h"

namespace berth {

v1::Noise to_message(const NoiseReading& reading);
absl::StatusOr<NoiseReading> to_reading(const v1::Noise& message);

}  // namespace berth
