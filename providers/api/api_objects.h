#pragma once

// Keeps what Berth needs of the API server's objects, and nothing else: a Pod has the values of its
// containers' environment variables.

#include <absl/status/statusor.h>
#include <nlohmann/json.hpp>

#include <optional>

#include "model/api.h"
#include "protos/api_facts.pb.h"

namespace berth {

// Nothing for a pod that has finished. Throws if the JSON does not have a Pod's shape.
std::optional<ApiPod> read_api_pod(const nlohmann::json& object);
// Throws likewise.
ApiNode read_api_node(const nlohmann::json& object);

facts::Api to_message(const ApiReading& reading);
absl::StatusOr<ApiReading> to_reading(const facts::Api& message);

}  // namespace berth
