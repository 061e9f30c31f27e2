#include "model/workload.h"

#include <set>

#include "base/pattern.h"
#include "base/text.h"
#include "model/dra_drivers.h"
#include "model/topology.h"

namespace berth {

Quantity amount_of(const Resources& resources, std::string_view name) {
  const auto found = resources.find(name);
  return found == resources.end() ? Quantity() : found->second;
}

bool HostPort::conflicts_with(const HostPort& other) const {
  const auto is_any = [](const std::string& address) {
    return address.empty() || address == "0.0.0.0";
  };
  return port == other.port && protocol == other.protocol &&
         (is_any(ip) || is_any(other.ip) || ip == other.ip);
}

std::string HostPort::str() const { return std::to_string(port) + '/' + protocol; }

Quantity ContainerSpec::request(std::string_view resource) const {
  for (const Resources* list : {&requests, &limits}) {
    if (const auto found = list->find(resource); found != list->end()) return found->second;
  }
  return {};
}

std::vector<std::string> ContainerSpec::resources() const {
  std::set<std::string> names;
  for (const Resources* list : {&requests, &limits}) {
    for (const auto& [resource, amount] : *list) {
      if (!request(resource).is_zero()) names.insert(resource);
    }
  }
  return {names.begin(), names.end()};
}

PlaceInPod PodSpec::place_of(const ContainerSpec& container) const {
  if (container.place_in_pod) return *container.place_in_pod;
  PlaceInPod place{.is_init = container.role != Role::kApp};
  for (const ContainerSpec* earlier = containers.data(); earlier != &container; ++earlier)
    place.index += (earlier->role != Role::kApp) == place.is_init ? 1 : 0;
  return place;
}

QosClass PodSpec::qos() const {
  if (known_qos) return *known_qos;
  bool asks = false;
  bool guaranteed = true;
  for (const ContainerSpec& container : containers) {
    for (const std::string_view resource : {kCpuResource, kMemoryResource}) {
      const Quantity limit = amount_of(container.limits, resource);
      asks = asks || !limit.is_zero() || !container.request(resource).is_zero();
      guaranteed = guaranteed && !limit.is_zero() && limit == container.request(resource);
    }
  }
  if (!asks) return QosClass::kBestEffort;
  return guaranteed ? QosClass::kGuaranteed : QosClass::kBurstable;
}

Resources PodSpec::container_requests() const {
  Resources staying;
  Resources peak;
  for (const ContainerSpec& container : containers) {
    for (const std::string& resource : container.resources()) {
      const Quantity sum = staying[resource] + container.request(resource);
      peak[resource] = std::max(peak[resource], sum);
      if (container.role != Role::kInit) staying[resource] = sum;
    }
  }
  return peak;
}

Resources PodSpec::effective_requests() const {
  Resources requests = container_requests();
  // The API server makes a pod-level limit the request, unless containers request the resource.
  // Hugepages cannot be overcommitted, so their limit always is.
  for (const auto& [resource, limit] : pod_limits) {
    if (!requests.contains(resource) || resource.starts_with("hugepages-"))
      requests[resource] = limit;
  }
  for (const auto& [resource, amount] : pod_requests) requests[resource] = amount;
  for (const auto& [resource, amount] : overhead) requests[resource] = requests[resource] + amount;
  std::erase_if(requests, [](const auto& entry) { return entry.second.is_zero(); });
  return requests;
}

std::string_view name_of(Role role) {
  switch (role) {
    case Role::kInit: return "init";
    case Role::kSidecar: return "sidecar";
    case Role::kApp: break;
  }
  return "app";
}

std::string_view name_of(QosClass qos) {
  switch (qos) {
    case QosClass::kGuaranteed: return "Guaranteed";
    case QosClass::kBurstable: return "Burstable";
    case QosClass::kBestEffort: break;
  }
  return "BestEffort";
}

std::optional<QosClass> parse_qos_class(std::string_view name) {
  for (const QosClass qos : {QosClass::kGuaranteed, QosClass::kBurstable, QosClass::kBestEffort}) {
    if (name == name_of(qos)) return qos;
  }
  return std::nullopt;
}

bool is_memory_resource(std::string_view resource) {
  return resource == kMemoryResource || resource.starts_with("hugepages-");
}

bool is_device_resource(std::string_view resource) {
  // Katalyst counts reclaimed CPU and memory under its own names.
  return resource.find('/') != std::string_view::npos &&
         resource.find("kubernetes.io/") == std::string_view::npos &&
         !resource.starts_with("resource.katalyst.kubewharf.io/");
}

bool is_gpu_resource(std::string_view name) {
  const std::string lower = lower_case(name);
  return lower.ends_with("/gpu") || lower.ends_with("/gpu.shared") ||
         lower.starts_with("nvidia.com/mig-");
}

std::optional<int> gpu_vendor_of(std::string_view name) {
  // GPUs are often renamed after their model, as in nvidia.com/A100. NICs have this prefix too.
  static const Pattern kNvidiaGpu = *Pattern::compile(
      R"((?i)nvidia\.com/(.*gpu.*|mig-.*|([abhlptv]|g[abhpv]|tu|ad|rtx)-?[0-9].*))");
  if (const int vendor = dra_driver(name).gpu_vendor; vendor != 0) return vendor;
  if (kNvidiaGpu.matches(name)) return kVendorNvidia;
  if (name == "amd.com/gpu") return kVendorAmd;
  if (name == "gpu.intel.com/i915" || name == "gpu.intel.com/xe") return kVendorIntel;
  return std::nullopt;
}

}  // namespace berth
