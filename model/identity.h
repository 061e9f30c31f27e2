#pragma once

// How a pod, a container and a device are named, from the providers to the renderers.

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/id_set.h"

namespace berth {

// A namespace and a name. A recreated pod has the same one as its predecessor.
using PodName = std::pair<std::string_view, std::string_view>;

struct PodRef {
  std::string namespace_name;
  std::string name;
  std::string uid;  // Empty if unknown: the kubelet's List has no UIDs.

  [[nodiscard]] PodName qualified_name() const { return {namespace_name, name}; }
  // True if the names are equal, and no two known UIDs tell the pods apart.
  [[nodiscard]] bool may_be(const PodRef& other) const {
    return qualified_name() == other.qualified_name() &&
           (uid.empty() || other.uid.empty() || uid == other.uid);
  }
  // "namespace/name".
  [[nodiscard]] std::string str() const { return namespace_name + '/' + name; }
  auto operator<=>(const PodRef&) const = default;
};

struct ContainerRef {
  PodRef pod;
  std::string name;
  std::string id;  // The runtime's, which changes at each restart. Empty if unknown.

  // "namespace/pod/container".
  [[nodiscard]] std::string str() const { return pod.str() + '/' + name; }
  auto operator<=>(const ContainerRef&) const = default;
};

// Names and values, sorted by name.
using Properties = std::vector<std::pair<std::string, std::string>>;

// A device plugin's id or a DRA driver's device, and the hardware behind it.
struct DeviceRef {
  std::string resource;  // For DRA, the driver.
  std::string id;        // Unique only within the resource. For DRA, "pool/device".
  // The NUMA nodes that the plugin reports, sorted. They may not exist.
  std::vector<std::int64_t> plugin_nodes;
  std::optional<std::string> claim;  // The ResourceClaim through which a container has it.

  // `nodes` and `pci_address` are empty until the Reconciler has resolved the id, or if it cannot.
  NodeSet nodes;  // The hardware's NUMA nodes, or else the plugin's.
  std::string pci_address;

  // HAMi gave the container another GPU than the one that `id` names, or may have. The two fields
  // above are then those of the real one.
  bool is_swapped = false;
  bool healthy = true;  // False if it must not be given to a new container.

  bool from_dra = false;
  // The pod has claimed it, and this container may not be one that uses it.
  bool is_uncertain = false;
  // These two are from the API server: its ResourceSlice, and what its claim takes of its capacity.
  Properties attributes;
  Properties amounts;

  // What tells one device from another.
  using Key = std::pair<std::string_view, std::string_view>;
  [[nodiscard]] Key key() const { return {resource, id}; }
  bool operator==(const DeviceRef&) const = default;
};

}  // namespace berth
