#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "model/api.h"
#include "model/kernel.h"
#include "model/kubelet.h"
#include "model/noise.h"
#include "model/placement.h"
#include "model/runtime.h"
#include "model/topology.h"

namespace berth {

// Where readings come from. agent/daemon/sources.cc says how each is read.
enum class Source : std::uint8_t {
  kHardware,
  kGpu,
  kNvml,
  kKubelet,
  kRuntime,
  kKernel,
  kUsage,
  kPci,
  kNoise,
  kApi,           // The API server.
  kRequests,      // Of running containers. Read only for a snapshot or a preview.
  kPlacement,     // Berth's own decisions.
  kDevicePlugin,  // What Berth's own device plugin advertises.
  kInterrupts,    // How Berth's steering of interrupts fares.
};

struct DevicePluginReading {
  std::vector<Finding> findings;  // Why devices that the config selects are not offered.
  bool operator==(const DevicePluginReading&) const = default;
};

struct InterruptsReading {
  std::vector<Finding> findings;
  bool operator==(const InterruptsReading&) const = default;
};

// The latest reading of each source, from a live node or a snapshot. Null is unknown, not empty.
struct Readings {
  std::shared_ptr<const Topology> hardware;
  std::shared_ptr<const GpuReading> gpu;
  std::shared_ptr<const GpuReading> nvml;
  std::shared_ptr<const KubeletReading> kubelet;
  std::shared_ptr<const RuntimeReading> runtime;
  std::shared_ptr<const KernelReading> kernel;
  std::shared_ptr<const UsageReading> usage;
  std::shared_ptr<const PciReading> pci;
  std::shared_ptr<const NoiseReading> noise;
  std::shared_ptr<const ApiReading> api;
  std::shared_ptr<const RequestsReading> requests;
  std::shared_ptr<const PlacementReading> placement;
  std::shared_ptr<const DevicePluginReading> device_plugin;
  std::shared_ptr<const InterruptsReading> interrupts;

  // Whether `runtime` is the runtime's own list. One from the logs' links lacks the containers that
  // have yet to start, and offers no way to change any.
  [[nodiscard]] bool has_runtime_socket() const { return runtime && !runtime->is_from_log_links; }
};

// Calls visit(source, its public name, pointer to its member of Readings) for each source.
template <typename Visit>
constexpr void for_each_source(const Visit& visit) {
  visit(Source::kHardware, "hardware", &Readings::hardware);
  visit(Source::kGpu, "gpu", &Readings::gpu);
  visit(Source::kNvml, "nvml", &Readings::nvml);
  visit(Source::kKubelet, "kubelet", &Readings::kubelet);
  visit(Source::kRuntime, "runtime", &Readings::runtime);
  visit(Source::kKernel, "kernel", &Readings::kernel);
  visit(Source::kUsage, "usage", &Readings::usage);
  visit(Source::kPci, "pci", &Readings::pci);
  visit(Source::kNoise, "noise", &Readings::noise);
  visit(Source::kApi, "api", &Readings::api);
  visit(Source::kRequests, "requests", &Readings::requests);
  visit(Source::kPlacement, "placement", &Readings::placement);
  visit(Source::kDevicePlugin, "device_plugin", &Readings::device_plugin);
  visit(Source::kInterrupts, "interrupts", &Readings::interrupts);
}

constexpr std::string_view name_of(Source wanted) {
  std::string_view found;
  for_each_source([&](Source source, std::string_view name, auto /*member*/) {
    if (source == wanted) found = name;
  });
  return found;
}

inline bool has_reading(const Readings& readings, Source wanted) {
  bool found = false;
  for_each_source([&](Source source, std::string_view /*name*/, auto member) {
    if (source == wanted) found = readings.*member != nullptr;
  });
  return found;
}

// Whether the source adds to the topology.
constexpr bool describes_machine(Source source) {
  return source == Source::kHardware || source == Source::kGpu || source == Source::kNvml;
}

// Whether join() reads the source to build the view's pods and resources.
constexpr bool describes_pods(Source source) {
  return source == Source::kKubelet || source == Source::kRuntime || source == Source::kKernel ||
         source == Source::kApi || source == Source::kPlacement;
}

// Whether the source is Berth's report of its own work.
constexpr bool is_own_report(Source source) {
  return source == Source::kPlacement || source == Source::kDevicePlugin ||
         source == Source::kInterrupts;
}

}  // namespace berth
