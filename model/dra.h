#pragma once

// What the kubelet, the CDI specs and the API server say of Dynamic Resource Allocation (DRA).

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/identity.h"

namespace berth {

inline constexpr const char* kDraCheckpointName = "dra_manager_state";

// One device of a ResourceClaim. Each source knows only some of the fields. With only `claim`, it
// stands for a claim that is listed without devices.
struct ClaimedDevice {
  std::string claim;
  std::string driver;  // Before Kubernetes 1.31, this and the next two are empty.
  std::string pool;
  std::string device;
  std::vector<std::string> cdi_names;
  std::set<std::string> requests;  // Those of the claim that it is for. Empty for all, or unknown.
  bool admin_access = false;
  Properties amounts;

  // As in DeviceRef.
  [[nodiscard]] std::string id() const { return pool + '/' + device; }
  [[nodiscard]] bool is_same_device(const ClaimedDevice& other) const {
    return !device.empty() && device == other.device && pool == other.pool &&
           driver == other.driver;
  }
  bool operator==(const ClaimedDevice&) const = default;
};

// An entry of the kubelet's checkpoint.
struct PreparedClaim {
  std::string namespace_name;
  std::string name;
  std::set<std::string> pod_uids;
  std::set<std::string> drivers;  // Also those that have returned no device.
  std::vector<ClaimedDevice> devices;
  bool operator==(const PreparedClaim&) const = default;
};

// What one name of the Container Device Interface adds to a container.
struct CdiDevice {
  std::set<std::string> nodes;  // Only those that may stand for hardware: "/dev/dri/card0".
  CpuSet cpus;                  // Of the driver dra.cpu.
  bool operator==(const CdiDevice&) const = default;
};

// What is on the node's disk.
struct DraState {
  std::optional<std::vector<PreparedClaim>> claims;  // Sorted. Nothing without a checkpoint.
  std::map<std::string, CdiDevice> cdi_devices;      // By "vendor/class=name".
  // By the path of each of their device nodes that sysfs knows.
  std::map<std::string, std::set<std::string>> pci_addresses;
  std::set<std::string> registered_drivers;          // Only those that Berth knows.
  std::map<std::string, std::string> damaged_files;  // What is wrong, by the host's path.
  bool operator==(const DraState&) const = default;
};

// A device that one of this node's ResourceSlices publishes.
struct PublishedDevice {
  std::string driver;
  std::string pool;
  std::string name;
  Properties attributes;
  bool is_shareable = false;  // allowMultipleAllocations.
  bool has_counters = false;  // It is one of several partitions that may overlap.
  bool is_tainted = false;
  bool operator==(const PublishedDevice&) const = default;
};

// What Berth understands of a DeviceClass.
struct DeviceClass {
  std::string name;
  std::string driver;  // Empty if no selector names one.
  std::string type;    // The value that it wants of the attribute `type`, or empty.
  bool has_other_selectors = false;
  std::string extended_resource;  // One that it answers to.
  bool operator==(const DeviceClass&) const = default;
};

// A claim that a Pod refers to.
struct PodClaim {
  std::string name;  // The ResourceClaim's own.
  // By container: the requests that it uses, where "" stands for all.
  std::map<std::string, std::set<std::string>> users;
  std::vector<ClaimedDevice> devices;  // Empty until the claim's allocation has been read.
  bool operator==(const PodClaim&) const = default;
};

// Empty if there is none. A name matches with or without a domain before it.
std::string_view find_property(const Properties& properties, std::string_view name);

// Takes in one of a DeviceClass's CEL selectors. Only a comparison of the driver or of the
// attribute `type` with a text is understood, or several that are joined by &&.
void add_selector(std::string_view expression, DeviceClass& device_class);

// False for a node that many devices share, such as /dev/kfd.
bool may_stand_for_hardware(std::string_view device_node);

// The part of a DeviceRef's id after the pool.
std::string_view device_name_of(const DeviceRef& device);

}  // namespace berth
