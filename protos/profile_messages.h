#pragma once

#include <absl/status/statusor.h>

#include "model/gpu_requests.h"
#include "protos/profiles.pb.h"

namespace berth {

v1::Profile to_message(const Profile& profile);
absl::StatusOr<Profile> to_profile(const v1::Profile& message);

}  // namespace berth
