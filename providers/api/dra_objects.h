#pragma once

// Keeps what Berth needs of DRA's objects. Each reader throws if the JSON has another shape.

#include <nlohmann/json.hpp>

#include "model/api.h"
#include "protos/api_facts.pb.h"

namespace berth {

struct ResourceSlice {
  std::pair<std::string, std::string> driver_and_pool;
  std::int64_t generation = 0;
  std::vector<PublishedDevice> devices;
};

ResourceSlice read_resource_slice(const nlohmann::json& object);
// Those of each pool's newest generation.
std::vector<PublishedDevice> current_devices(const std::map<std::string, ResourceSlice>& slices);

DeviceClass read_device_class(const nlohmann::json& object);
// Of a Pod. They have no devices yet.
std::vector<PodClaim> read_pod_claims(const nlohmann::json& object);
// Of a ResourceClaim. Nothing until it is allocated.
std::optional<std::vector<ClaimedDevice>> read_allocation(const nlohmann::json& object);

// For snapshots.
facts::Api::Claim to_message(const PodClaim& claim);
PodClaim to_pod_claim(const facts::Api::Claim& message);
void store_slices_and_classes(const ApiReading& reading, facts::Api& message);
void load_slices_and_classes(const facts::Api& message, ApiReading& reading);

}  // namespace berth
