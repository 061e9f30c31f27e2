#pragma once

// What a pod asks for.

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "model/cpu_tokens.h"
#include "model/quantity.h"
#include "model/runtime.h"

namespace berth {

inline constexpr std::size_t kMostContainers = 256;
inline constexpr std::size_t kMostPodClaims = 64;
inline constexpr std::size_t kMostPlannedPods = 2000;

// A pod asks for a placement through annotations that start with these.
inline constexpr std::string_view kBerthPrefix = "berth.dev/";
inline constexpr std::string_view kKatalystPrefix = "katalyst.kubewharf.io/";
// Katalyst's plugins take the container that this names for the pod's main one.
inline constexpr std::string_view kMainContainerAnnotation = "kubernetes.io/main-container-name";

constexpr bool is_policy_annotation(std::string_view name) {
  return name.starts_with(kBerthPrefix) || name.starts_with(kKatalystPrefix) ||
         name == kMainContainerAnnotation;
}

using Resources = std::map<std::string, Quantity, std::less<>>;

inline constexpr std::string_view kPodsResource = "pods";
inline constexpr std::string_view kStorageResource = "ephemeral-storage";

// Zero if the resource is absent.
Quantity amount_of(const Resources& resources, std::string_view name);

// An init container ends before the next one starts; a sidecar stays.
enum class Role : std::uint8_t { kApp, kInit, kSidecar };
enum class QosClass : std::uint8_t { kGuaranteed, kBurstable, kBestEffort };

// Where a container stands in its pod's spec.
struct PlaceInPod {
  bool is_init = false;  // It is among the initContainers, as a native sidecar is too.
  int index = 0;         // In its own list.
  bool operator==(const PlaceInPod&) const = default;
};

struct ContainerSpec {
  std::string name;
  Role role = Role::kApp;
  Resources requests;
  Resources limits;

  // The rest is only for a container that the runtime knows.
  std::string id;
  // The ids that the kubelet chose, by resource.
  std::map<std::string, std::set<std::string>, std::less<>> given_devices;
  // Where the kubelet chose its CPU tokens, in line with those devices. Its CPUs go there.
  CpuCounts steered_to;
  // Set if it may use memory that `limits` does not show: why that cannot be told.
  std::string memory_unknown;
  std::optional<PlaceInPod> place_in_pod;  // If the PodSpec lacks the pod's other containers.

  // The limit stands in for an absent request, as the API server has it.
  [[nodiscard]] Quantity request(std::string_view resource) const;
  // The names of all that it asks for more than none of.
  [[nodiscard]] std::vector<std::string> resources() const;
  bool operator==(const ContainerSpec&) const = default;
};

// A port of the node that a pod binds.
struct HostPort {
  std::string protocol = "TCP";
  std::string ip;  // Empty for every address.
  int port = 0;

  [[nodiscard]] bool conflicts_with(const HostPort& other) const;
  // "8080/TCP".
  [[nodiscard]] std::string str() const;
  bool operator==(const HostPort&) const = default;
};

struct PodSpec {
  PodRef ref;
  Labels labels;
  Labels annotations;
  std::vector<ContainerSpec> containers;  // In the order in which they start.
  bool has_pod_resources = false;         // spec.resources, which the managers leave alone.
  std::optional<QosClass> known_qos;      // If `containers` is not enough to tell.

  // These are known only from a manifest or the API server.
  Resources pod_requests;  // Of spec.resources, as are the limits.
  Resources pod_limits;
  Resources overhead;  // Of its RuntimeClass.
  std::vector<HostPort> host_ports;

  [[nodiscard]] QosClass qos() const;
  // What the containers request at one time, at most.
  [[nodiscard]] Resources container_requests() const;
  // What the pod takes of the node allocatable: its pod-level requests where it has them, else its
  // containers', and its overhead.
  [[nodiscard]] Resources effective_requests() const;
  // `container` is one of `containers`.
  [[nodiscard]] PlaceInPod place_of(const ContainerSpec& container) const;
  bool operator==(const PodSpec&) const = default;
};

// What each running container asks for, as the runtime tells it.
struct RequestsReading {
  // By container id. Each has that one container, and only the annotations that policies read.
  std::map<std::string, PodSpec> pods;
  bool operator==(const RequestsReading&) const = default;
};

std::string_view name_of(Role role);
std::string_view name_of(QosClass qos);
std::optional<QosClass> parse_qos_class(std::string_view name);

bool is_memory_resource(std::string_view resource);
// An extended resource that could be a device plugin's.
bool is_device_resource(std::string_view resource);

// The most of a resource that the pod uses at one time. `amount` gives a container's part.
template <typename Amount>
std::uint64_t peak_of(const PodSpec& pod, const Amount& amount) {
  std::uint64_t staying = 0;
  std::uint64_t peak = 0;
  for (const ContainerSpec& container : pod.containers) {
    const std::uint64_t own = amount(container);
    peak = std::max(peak, staying + own);
    if (container.role != Role::kInit) staying += own;
  }
  return peak;
}

// Judges by the resource's name alone, for ids that name no known hardware.
bool is_gpu_resource(std::string_view name);
// The PCI vendor whose GPUs a resource or a DRA driver of this name gives out, if it is known.
std::optional<int> gpu_vendor_of(std::string_view name);

}  // namespace berth
