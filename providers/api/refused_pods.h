#pragma once

#include <nlohmann/json.hpp>

#include <optional>

#include "model/api.h"

namespace berth {

// Nothing unless the Pod's status says that the kubelet refused it. Throws if the JSON does not
// have a Pod's shape.
std::optional<RefusedPod> read_refused_pod(const nlohmann::json& pod);

}  // namespace berth
