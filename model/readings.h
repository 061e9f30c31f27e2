#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>

#include "model/kernel.h"
#include "model/kubelet.h"
#include "model/placement.h"
#include "model/runtime.h"
#include "model/topology.h"

namespace berth {

// In reading order: a source may ask about what earlier ones found.
enum class Source : std::uint8_t {
  kHardware,
  kGpu,
  kNvml,
  kKubelet,
  kRuntime,
  kKernel,
  kUsage,
  kPci,
  kPlacement,     // Berth's own decisions.
  kDevicePlugin,  // And its own offers.
};

inline constexpr std::array<std::string_view, 10> kSourceNames = {
    "hardware", "gpu",   "nvml", "kubelet",   "runtime",
    "kernel",   "usage", "pci",  "placement", "device_plugin"};

constexpr std::string_view name_of(Source source) {
  return kSourceNames.at(static_cast<std::size_t>(source));
}

struct DevicePluginReading {
  std::vector<Finding> findings;  // Why devices that the config selects are not offered.
  bool operator==(const DevicePluginReading&) const = default;
};

// The latest word of each source, from a live node or a snapshot. Null is unknown, not empty.
struct Readings {
  std::shared_ptr<const Topology> hardware;
  std::shared_ptr<const GpuReading> gpu;
  std::shared_ptr<const GpuReading> nvml;
  std::shared_ptr<const KubeletReading> kubelet;
  std::shared_ptr<const RuntimeReading> runtime;
  std::shared_ptr<const KernelReading> kernel;
  std::shared_ptr<const UsageReading> usage;
  std::shared_ptr<const PciReading> pci;
  std::shared_ptr<const PlacementReading> placement;
  std::shared_ptr<const DevicePluginReading> device_plugin;
};

// Calls visit(source, pointer to its member of Readings) for each source, in order.
template <typename Visit>
void for_each_source(const Visit& visit) {
  visit(Source::kHardware, &Readings::hardware);
  visit(Source::kGpu, &Readings::gpu);
  visit(Source::kNvml, &Readings::nvml);
  visit(Source::kKubelet, &Readings::kubelet);
  visit(Source::kRuntime, &Readings::runtime);
  visit(Source::kKernel, &Readings::kernel);
  visit(Source::kUsage, &Readings::usage);
  visit(Source::kPci, &Readings::pci);
  visit(Source::kPlacement, &Readings::placement);
  visit(Source::kDevicePlugin, &Readings::device_plugin);
}

inline bool has_reading(const Readings& readings, Source wanted) {
  bool found = false;
  for_each_source([&](Source source, auto member) {
    if (source == wanted) found = readings.*member != nullptr;
  });
  return found;
}

}  // namespace berth
