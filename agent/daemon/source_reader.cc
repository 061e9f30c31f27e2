#include "agent/daemon/source_reader.h"

#include <fmt/format.h>

#include "base/os/environment.h"
#include "model/device_index.h"
#include "providers/cgroup/cpusets.h"
#include "providers/cgroup/usage.h"
#include "providers/gpu/drivers.h"
#include "providers/gpu/nvml_provider.h"
#include "providers/hardware/hardware.h"
#include "providers/kubelet/kubelet_provider.h"
#include "providers/pci/pci.h"
#include "providers/runtime/runtime_provider.h"

namespace berth {
namespace {

using namespace std::chrono_literals;

constexpr Duration kRuntimeTimeout = 5s;

template <typename Reading>
void take(absl::StatusOr<Reading> result, std::shared_ptr<const Reading> Readings::* member,
          Observation& out) {
  out.status = result.status();
  if (result.ok()) out.readings.*member = std::make_shared<const Reading>(*std::move(result));
}

template <typename Reading>
void take(absl::StatusOr<std::shared_ptr<const Reading>> result,
          std::shared_ptr<const Reading> Readings::* member, Observation& out) {
  out.status = result.status();
  if (result.ok()) out.readings.*member = *std::move(result);
}

// Early reads are spaced, since under churn each would be asked for many times a second.
PollTiming every(Duration interval, Duration spacing, Duration longest_read = 10s) {
  return {.interval = interval,
          .spacing = std::min(spacing, interval),
          .hung_after = 2 * interval + longest_read};
}

template <typename Range>
std::string as_text(const Range& range) {
  return fmt::format("{}", fmt::join(range, "\n"));
}

bool has_runtime(const Config& config) { return config.runtime_socket != "none"; }

std::set<std::string> unknown_devices(const NodeView& view) {
  std::set<std::string> ids;
  const auto add = [&](const std::vector<DeviceRef>& devices) {
    for (const DeviceRef& device : devices) {
      if (device.pci_address.empty() && names_hardware(device.id)) ids.insert(device.id);
    }
  };
  add(view.allocatable_devices);
  for_each_container(
      view, [&](const PodView&, const ContainerView& container) { add(container.devices); });
  return ids;
}

std::string ask_about_devices(const NodeView& view) { return as_text(unknown_devices(view)); }

template <typename Visit>
void for_each_running(const NodeView& view, const Visit& visit) {
  for_each_container(view, [&](const PodView& pod, const ContainerView& container) {
    if (container.running()) visit(pod, container);
  });
}

SourceReader hardware_reader(const HardwareOrigin& origin) {
  return {.source = Source::kHardware,
          .timing = [](const Config&) { return every(2s, 2s, 60s); },
          .question = ask_about_devices,
          .read =
              [origin, provider = std::make_shared<HardwareProvider>(origin)](const ReadInput& in,
                                                                              Observation& out) {
                const auto topology = provider->read(unknown_devices(in.view));
                out.status = topology.status();
                if (!topology.ok()) return;
                out.readings.hardware = *topology;
                out.free_memory = read_free_memory(origin, **topology);
              }};
}

SourceReader gpu_reader(const HostRoot& root) {
  return {.source = Source::kGpu,
          .timing = [](const Config& config) { return every(config.gpu_interval, 5s); },
          .question = ask_about_devices,
          .read = [root](const ReadInput&,
                         Observation& out) { take(read_gpu_drivers(root), &Readings::gpu, out); }};
}

SourceReader nvml_reader(const HostRoot& root) {
  return {
      .source = Source::kNvml,
      .enabled = [](const Config& config) { return config.nvml; },
      .timing =
          [](const Config& config) {
            return every(config.nvml_interval, 15s, config.nvml_timeout + 1s);
          },
      .question = ask_about_devices,
      .read =
          [provider = std::make_shared<NvmlProvider>(root)](const ReadInput& in, Observation& out) {
            std::vector<std::string> expected;
            for (const Device& device : in.view.topology->devices) {
              if (device.kind == DeviceKind::kGpu && device.vendor_id == kVendorNvidia)
                expected.push_back(device.pci_address);
            }
            const NvmlOptions options{.program = own_program(),
                                      .library = in.config.nvml_library,
                                      .timeout = in.config.nvml_timeout,
                                      .interrupted = in.interrupted};
            take(provider->read(options, expected), &Readings::nvml, out);
          }};
}

SourceReader kubelet_reader(const HostRoot& root) {
  const auto provider = std::make_shared<KubeletProvider>(root);
  return {.source = Source::kKubelet,
          .timing =
              [](const Config& config) {
                // Two calls a read: at most 3 + 1s / 160ms reads, and one under way, make 20 calls.
                constexpr Duration kSpacing = 160ms;
                return PollTiming{.interval = config.poll_interval,
                                  .spacing = kSpacing,
                                  .retries_soon = true,
                                  .hung_after = std::max<Duration>(3 * config.poll_interval, 3s) +
                                                2 * config.kubelet_timeout};
              },
          .read =
              [provider](const ReadInput& in, Observation& out) {
                const Config& config = in.config;
                const rpc::Client::Options client{.connect_timeout = config.kubelet_connect_timeout,
                                                  .max_reply_bytes = config.kubelet_max_reply,
                                                  .interrupted = in.interrupted};
                auto result = provider->read({.connection = {.sockets = config.kubelet_socket,
                                                             .call_timeout = config.kubelet_timeout,
                                                             .client = client},
                                              .settle_time = config.kubelet_settle_time,
                                              .max_staleness = config.max_staleness});
                out.readings.kubelet = std::move(result.reading);
                out.status = std::move(result.status);
              },
          .descriptor = provider->descriptor(),
          .change =
              [provider] {
                switch (provider->take_change()) {
                  case KubeletProvider::SourceChange::kCheckpoint: return SourceChange::kChanged;
                  case KubeletProvider::SourceChange::kNewSocket: return SourceChange::kRestarted;
                  case KubeletProvider::SourceChange::kNone: break;
                }
                return SourceChange::kNone;
              }};
}

SourceReader runtime_reader(const HostRoot& root) {
  return {.source = Source::kRuntime,
          .enabled = has_runtime,
          .timing =
              [](const Config& config) {
                PollTiming timing = every(config.runtime_interval, 1s, 3 * kRuntimeTimeout);
                timing.retries_soon = true;
                return timing;
              },
          .question =
              [](const NodeView& view) {
                std::string pods = view.kubelet.settling ? "settling\n" : "";
                for (const PodView& pod : view.pods) pods += pod.wire;
                return pods;
              },
          .read =
              [provider = std::make_shared<RuntimeProvider>(root)](const ReadInput& in,
                                                                   Observation& out) {
                rpc::ConnectionOptions options{.call_timeout = kRuntimeTimeout,
                                               .client = {.connect_timeout = kRuntimeTimeout,
                                                          .max_reply_bytes = 80 * kMiB,
                                                          .interrupted = in.interrupted}};
                if (!in.config.runtime_socket.empty()) options.sockets = {in.config.runtime_socket};
                take(provider->read(std::move(options), in.config.export_annotations),
                     &Readings::runtime, out);
              }};
}

SourceReader kernel_reader(const HostRoot& root) {
  return {.source = Source::kKernel,
          .enabled = has_runtime,
          .timing = [](const Config& config) { return every(config.kernel_interval, 1s); },
          .question =
              [](const NodeView& view) {
                std::string ids;
                for_each_running(view, [&](const PodView&, const ContainerView& container) {
                  ids += container.id;
                });
                return ids;
              },
          .read =
              [provider = std::make_shared<CpusetProvider>(root)](const ReadInput& in,
                                                                  Observation& out) {
                std::vector<CpusetTarget> containers;
                for_each_running(in.view, [&](const PodView&, const ContainerView& container) {
                  containers.push_back({.container_id = container.id,
                                        .cgroup = container.cgroup.path,
                                        .has_own_memory = !container.memory.empty()});
                });
                take(provider->read(containers), &Readings::kernel, out);
              }};
}

SourceReader usage_reader(const HostRoot& root) {
  return {.source = Source::kUsage,
          .enabled = has_runtime,
          .timing = [](const Config& config) { return every(config.usage_interval, 5s); },
          .question =
              [](const NodeView& view) {
                std::string paths;
                for_each_running(view, [&](const PodView& pod, const ContainerView& container) {
                  if (is_detailed(pod, container)) paths += container.cgroup.path;
                });
                return paths;
              },
          .read =
              [root](const ReadInput& in, Observation& out) {
                std::vector<UsageTarget> targets;
                for_each_running(in.view, [&](const PodView& pod, const ContainerView& container) {
                  if (container.cgroup.path.empty()) return;
                  targets.push_back({.container_id = container.id,
                                     .cgroup = container.cgroup.path,
                                     .detailed = is_detailed(pod, container)});
                });
                take(read_usage(root, targets, in.view.topology->hugepage_pools()),
                     &Readings::usage, out);
              }};
}

std::pair<std::set<std::string>, CpuSet> devices_and_cpus_in_use(const NodeView& view) {
  std::set<std::string> devices;
  CpuSet cpus;
  for_each_container(view, [&](const PodView& pod, const ContainerView& container) {
    cpus |= pod.pod_level.cpus | container.cpus;
    for (const DeviceRef& device : container.devices) devices.insert(device.pci_address);
  });
  return {devices, cpus};
}

SourceReader pci_reader(const HostRoot& root) {
  return {.source = Source::kPci,
          .timing = [](const Config& config) { return every(config.pci_interval, 10s); },
          .question =
              [](const NodeView& view) {
                const auto [devices, cpus] = devices_and_cpus_in_use(view);
                return as_text(devices) + cpus.str();
              },
          .read =
              [root](const ReadInput& in, Observation& out) {
                const auto [devices, cpus] = devices_and_cpus_in_use(in.view);
                take(read_pci(root, *in.view.topology, devices, cpus), &Readings::pci, out);
              }};
}

}  // namespace

Observation SourceReader::observe(const ReadInput& input, TimePoint began) const {
  Observation observation{
      .source = source, .began = began, .valid_for = timing(input.config).hung_after};
  try {
    read(input, observation);
  } catch (const std::exception& error) {
    // One source's surprise must not end the agent.
    observation.readings = {};
    observation.status = absl::InternalError(error.what());
  }
  return observation;
}

std::vector<SourceReader> make_readers(const Config& config) {
  const HostRoot root(config.host_root);
  return {hardware_reader({.host_root = config.host_root, .xml_file = config.topology}),
          gpu_reader(root),
          nvml_reader(root),
          kubelet_reader(root),
          runtime_reader(root),
          kernel_reader(root),
          usage_reader(root),
          pci_reader(root)};
}

}  // namespace berth
