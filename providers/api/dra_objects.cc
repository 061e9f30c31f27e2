#include "providers/api/dra_objects.h"

#include "base/text.h"
#include "protos/pod_request.h"
#include "providers/kubernetes/api_client.h"

namespace berth {
namespace {

using nlohmann::json;

// Null if there is none, and that has no items.
json part_at(const json& object, const char* pointer) {
  return object.value(json::json_pointer(pointer), json());
}

std::string name_at(const json& object, const char* pointer) {
  return printable(kubernetes::text_at(object, pointer));
}

// An attribute's value is an object with one member, which is named after its type.
Properties read_properties(const json& members) {
  Properties properties;
  for (const auto& member : members.items()) {
    // Attributes are served, and a serial number must not be.
    if (lower_case(member.key()).find("serial") != std::string::npos) continue;
    const json& typed = member.value();
    const json& value = typed.is_object() && !typed.empty() ? typed.front() : typed;
    properties.emplace_back(printable(member.key()),
                            printable(value.is_string() ? value.get<std::string>() : value.dump()));
  }
  return properties;
}

Properties to_properties(const google::protobuf::Map<std::string, std::string>& map) {
  Properties properties;
  for (const auto& [name, value] : map) properties.emplace_back(printable(name), printable(value));
  std::ranges::sort(properties);
  return properties;
}

// The scheduler makes one claim for all of a pod's extended resources that DRA backs.
void add_extended_resource_claim(const json& pod, std::vector<PodClaim>& claims) {
  PodClaim claim{.name = name_at(pod, "/status/extendedResourceClaimStatus/resourceClaimName")};
  for (const json& mapping : part_at(pod, "/status/extendedResourceClaimStatus/requestMappings"))
    claim.users[name_at(mapping, "/containerName")].insert(name_at(mapping, "/requestName"));
  if (!claim.name.empty()) claims.push_back(std::move(claim));
}

}  // namespace

ResourceSlice read_resource_slice(const json& object) {
  ResourceSlice slice{
      .driver_and_pool = {name_at(object, "/spec/driver"), name_at(object, "/spec/pool/name")},
      .generation = object.value(json::json_pointer("/spec/pool/generation"), std::int64_t{0})};
  for (const json& device : part_at(object, "/spec/devices")) {
    const json taints = part_at(device, "/taints");
    slice.devices.push_back(
        {.driver = slice.driver_and_pool.first,
         .pool = slice.driver_and_pool.second,
         .name = name_at(device, "/name"),
         .attributes = read_properties(part_at(device, "/attributes")),
         .is_shareable = device.value("allowMultipleAllocations", false),
         .has_counters = !part_at(device, "/consumesCounters").empty(),
         .is_tainted = std::any_of(taints.begin(), taints.end(), [](const json& taint) {
           return name_at(taint, "/effect") != "None";
         })});
  }
  return slice;
}

std::vector<PublishedDevice> current_devices(const std::map<std::string, ResourceSlice>& slices) {
  std::map<std::pair<std::string, std::string>, std::int64_t> newest;
  for (const auto& [name, slice] : slices)
    newest[slice.driver_and_pool] = std::max(newest[slice.driver_and_pool], slice.generation);
  std::vector<PublishedDevice> devices;
  for (const auto& [name, slice] : slices) {
    if (slice.generation == newest[slice.driver_and_pool])
      devices.insert(devices.end(), slice.devices.begin(), slice.devices.end());
  }
  std::ranges::sort(devices, {}, [](const PublishedDevice& device) {
    return std::tie(device.driver, device.pool, device.name);
  });
  return devices;
}

DeviceClass read_device_class(const json& object) {
  DeviceClass device_class{.name = name_at(object, "/metadata/name"),
                           .extended_resource = name_at(object, "/spec/extendedResourceName")};
  for (const json& selector : part_at(object, "/spec/selectors"))
    add_selector(kubernetes::text_at(selector, "/cel/expression"), device_class);
  return device_class;
}

std::vector<PodClaim> read_pod_claims(const json& object) {
  std::map<std::string, PodClaim> by_name_in_pod;
  for (const char* list : {"/spec/resourceClaims", "/status/resourceClaimStatuses"}) {
    for (const json& entry : part_at(object, list)) {
      if (entry.contains("resourceClaimName"))
        by_name_in_pod[name_at(entry, "/name")].name = name_at(entry, "/resourceClaimName");
    }
  }
  std::vector<PodClaim> claims;
  add_extended_resource_claim(object, claims);
  if (by_name_in_pod.empty()) return claims;
  for (const char* list : {"/spec/initContainers", "/spec/containers"}) {
    for (const json& container : part_at(object, list)) {
      for (const json& use : part_at(container, "/resources/claims")) {
        if (const auto claim = by_name_in_pod.find(name_at(use, "/name"));
            claim != by_name_in_pod.end())
          claim->second.users[name_at(container, "/name")].insert(name_at(use, "/request"));
      }
    }
  }
  for (auto& [name, claim] : by_name_in_pod) claims.push_back(std::move(claim));
  return claims;
}

std::optional<std::vector<ClaimedDevice>> read_allocation(const json& object) {
  if (part_at(object, "/status/allocation").is_null()) return std::nullopt;
  std::vector<ClaimedDevice> devices;
  for (const json& result : part_at(object, "/status/allocation/devices/results")) {
    // Under firstAvailable it is "request/alternative", and containers name only the request.
    const std::string request = name_at(result, "/request");
    devices.push_back({.claim = name_at(object, "/metadata/name"),
                       .driver = name_at(result, "/driver"),
                       .pool = name_at(result, "/pool"),
                       .device = name_at(result, "/device"),
                       .requests = {request.substr(0, request.find('/'))},
                       .admin_access = part_at(result, "/adminAccess") == true,
                       .amounts = read_properties(part_at(result, "/consumedCapacity"))});
  }
  return devices;
}

facts::Api::Claim to_message(const PodClaim& claim) {
  facts::Api::Claim message;
  message.set_name(claim.name);
  for (const auto& [container, requests] : claim.users)
    (*message.mutable_users())[container].mutable_values()->Add(requests.begin(), requests.end());
  for (const ClaimedDevice& device : claim.devices) {
    facts::Api::ClaimedDevice& entry = *message.add_devices();
    entry.set_driver(device.driver);
    entry.set_pool(device.pool);
    entry.set_device(device.device);
    entry.mutable_requests()->Add(device.requests.begin(), device.requests.end());
    entry.set_admin_access(device.admin_access);
    entry.mutable_amounts()->insert(device.amounts.begin(), device.amounts.end());
  }
  return message;
}

PodClaim to_pod_claim(const facts::Api::Claim& message) {
  PodClaim claim{.name = printable(message.name())};
  for (const auto& [container, requests] : message.users())
    claim.users[container] = {requests.values().begin(), requests.values().end()};
  for (const facts::Api::ClaimedDevice& entry : message.devices())
    claim.devices.push_back({.claim = claim.name,
                             .driver = printable(entry.driver()),
                             .pool = printable(entry.pool()),
                             .device = printable(entry.device()),
                             .requests = {entry.requests().begin(), entry.requests().end()},
                             .admin_access = entry.admin_access(),
                             .amounts = to_properties(entry.amounts())});
  return claim;
}

void store_slices_and_classes(const ApiReading& reading, facts::Api& message) {
  if (reading.published_devices) {
    facts::Api::Slices& slices = *message.mutable_resource_slices();
    for (const PublishedDevice& device : *reading.published_devices) {
      facts::Api::PublishedDevice& entry = *slices.add_devices();
      entry.set_driver(device.driver);
      entry.set_pool(device.pool);
      entry.set_name(device.name);
      entry.mutable_attributes()->insert(device.attributes.begin(), device.attributes.end());
      entry.set_shareable(device.is_shareable);
      entry.set_has_counters(device.has_counters);
      entry.set_tainted(device.is_tainted);
    }
  }
  if (!reading.device_classes) return;
  facts::Api::Classes& classes = *message.mutable_device_classes();
  for (const DeviceClass& one : *reading.device_classes) *classes.add_items() = to_message(one);
}

void load_slices_and_classes(const facts::Api& message, ApiReading& reading) {
  if (message.has_resource_slices()) {
    std::vector<PublishedDevice>& devices = reading.published_devices.emplace();
    for (const facts::Api::PublishedDevice& entry : message.resource_slices().devices())
      devices.push_back({.driver = printable(entry.driver()),
                         .pool = printable(entry.pool()),
                         .name = printable(entry.name()),
                         .attributes = to_properties(entry.attributes()),
                         .is_shareable = entry.shareable(),
                         .has_counters = entry.has_counters(),
                         .is_tainted = entry.tainted()});
  }
  if (!message.has_device_classes()) return;
  std::vector<DeviceClass>& classes = reading.device_classes.emplace();
  for (const v1::DeviceClass& entry : message.device_classes().items())
    classes.push_back(to_device_class(entry));
}

}  // namespace berth
