#include "agent/daemon/source_readers.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "agent/daemon/noise_targets.h"
#include "agent/daemon/running_requests.h"
#include "base/os/environment.h"
#include "model/device_index.h"
#include "model/dra_drivers.h"
#include "providers/api/api_provider.h"
#include "providers/cgroup/cpusets.h"
#include "providers/cgroup/usage.h"
#include "providers/dra/cdi_specs.h"
#include "providers/gpu/drivers.h"
#include "providers/gpu/nvml_provider.h"
#include "providers/hardware/hardware.h"
#include "providers/kubelet/kubelet_provider.h"
#include "providers/noise/noise_meter.h"
#include "providers/pci/pci.h"
#include "providers/runtime/log_links.h"
#include "providers/runtime/runtime_provider.h"

namespace berth {
namespace {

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

template <typename Range>
std::string as_text(const Range& range) {
  return fmt::format("{}", fmt::join(range, "\n"));
}

std::set<std::string> unknown_devices(const NodeView& view) {
  std::set<std::string> ids;
  const auto add = [&](const std::vector<DeviceRef>& devices) {
    for (const DeviceRef& device : devices) {
      // A claim whose devices are unknown has its own name as its id, which is new for each pod.
      if (device.pci_address.empty() && device.id != device.claim &&
          (device.from_dra ? may_be_pci_device(device) : names_hardware(device.id)))
        ids.insert(device.id);
    }
  };
  add(view.allocatable_devices);
  add(view.dra_devices);
  for_each_container(
      view, [&](const PodView&, const ContainerView& container) { add(container.devices); });
  return ids;
}

template <typename Visit>
void for_each_running(const NodeView& view, const Visit& visit) {
  for_each_container(view, [&](const PodView& pod, const ContainerView& container) {
    if (container.running()) visit(pod, container);
  });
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

}  // namespace

bool has_runtime(const Config& config) { return config.runtime_socket != "none"; }

std::string ask_about_devices(const NodeView& view) { return as_text(unknown_devices(view)); }

SourceReader hardware_reader(const Config& config) {
  const HardwareOrigin origin{.host_root = config.host_root, .xml_file = config.topology};
  const auto provider = std::make_shared<HardwareProvider>(origin);
  return {.read = [=](const ReadInput& in, Observation& out) {
    take(provider->read(unknown_devices(in.view)), &Readings::hardware, out);
    if (out.readings.hardware) out.free_memory = read_free_memory(origin, *out.readings.hardware);
  }};
}

SourceReader gpu_reader(const Config& config) {
  const HostRoot root(config.host_root);
  const auto specs = std::make_shared<CdiSpecs>(root);
  return {.read = [=](const ReadInput& in, Observation& out) {
    auto reading = read_gpu_drivers(root);
    if (reading.ok() && !in.config.devices.empty()) {
      specs->refresh();
      reading->cdi_kinds = specs->kinds();
    }
    take(std::move(reading), &Readings::gpu, out);
  }};
}

SourceReader nvml_reader(const Config& config) {
  const auto provider = std::make_shared<NvmlProvider>(HostRoot(config.host_root));
  return {.read = [=](const ReadInput& in, Observation& out) {
    std::vector<std::string> expected;
    for (const Device& device : in.view.topology->devices) {
      if (device.is_nvidia_gpu()) expected.push_back(device.pci_address);
    }
    const NvmlOptions options{.program = own_program(),
                              .library = in.config.nvml_library,
                              .timeout = in.config.nvml_timeout,
                              .stop = in.stop};
    take(provider->read(options, expected), &Readings::nvml, out);
  }};
}

SourceReader kubelet_reader(const Config& first_config) {
  const auto provider = std::make_shared<KubeletProvider>(HostRoot(first_config.host_root));
  const auto read = [=](const ReadInput& in, Observation& out) {
    const Config& config = in.config;
    const rpc::Client::Options client{.connect_timeout = config.kubelet_connect_timeout,
                                      .max_reply_bytes = config.kubelet_max_reply,
                                      .stop = in.stop};
    auto result = provider->read({.connection = {.sockets = config.kubelet_socket,
                                                 .call_timeout = config.kubelet_timeout,
                                                 .client = client},
                                  .settle_time = config.kubelet_settle_time,
                                  .max_staleness = config.max_staleness});
    out.readings.kubelet = std::move(result.reading);
    out.status = std::move(result.status);
  };
  const auto take_change = [=] {
    switch (provider->take_change()) {
      case KubeletProvider::Change::kCheckpoint: return SourceChange::kChanged;
      case KubeletProvider::Change::kNewSocket: return SourceChange::kRestarted;
      case KubeletProvider::Change::kNone: break;
    }
    return SourceChange::kNone;
  };
  return {.read = read, .descriptor = provider->descriptor(), .take_change = take_change};
}

std::string ask_about_pods(const NodeView& view) {
  std::string pods = view.kubelet.settling ? "settling\n" : "";
  for (const PodView& pod : view.pods) pods += pod.wire;
  return pods;
}

SourceReader runtime_reader(const Config& config) {
  const auto provider = std::make_shared<RuntimeProvider>(HostRoot(config.host_root));
  const auto log_links = std::make_shared<LogLinkProvider>(HostRoot(config.host_root));
  return {.read = [=](const ReadInput& in, Observation& out) {
    if (!has_runtime(in.config)) {
      take(log_links->read(), &Readings::runtime, out);
      return;
    }
    rpc::ConnectionOptions options{
        .call_timeout = kRuntimeTimeout,
        .client = {
            .connect_timeout = kRuntimeTimeout, .max_reply_bytes = 80 * kMiB, .stop = in.stop}};
    if (!in.config.runtime_socket.empty()) options.sockets = {in.config.runtime_socket};
    take(provider->read(std::move(options), in.config.export_annotations), &Readings::runtime, out);
  }};
}

// When one of these comes or goes, the other containers' cpusets change too.
std::string ask_about_pinned_containers(const NodeView& view) {
  std::string ids;
  for_each_running(view, [&](const PodView&, const ContainerView& container) {
    if (container.pinned()) ids += container.id;
  });
  return ids;
}

std::string ask_about_running_containers(const NodeView& view) {
  std::string ids;
  for_each_running(view,
                   [&](const PodView&, const ContainerView& container) { ids += container.id; });
  return ids;
}

SourceReader kernel_reader(const Config& config) {
  const auto provider = std::make_shared<CpusetProvider>(HostRoot(config.host_root));
  return {.read = [=](const ReadInput& in, Observation& out) {
    std::vector<CpusetTarget> containers;
    for_each_running(in.view, [&](const PodView&, const ContainerView& container) {
      containers.push_back({.container_id = container.id,
                            .cgroup = container.cgroup.path,
                            .has_own_memory = !container.memory.empty()});
    });
    take(provider->read(containers, in.is_partial), &Readings::kernel, out);
  }};
}

std::string ask_about_detailed_containers(const NodeView& view) {
  std::string paths;
  for_each_running(view, [&](const PodView& pod, const ContainerView& container) {
    if (is_detailed(pod, container)) paths += container.cgroup.path;
  });
  return paths;
}

SourceReader usage_reader(const Config& config) {
  return {.read = [root = HostRoot(config.host_root)](const ReadInput& in, Observation& out) {
    std::vector<UsageTarget> targets;
    for_each_running(in.view, [&](const PodView& pod, const ContainerView& container) {
      if (container.cgroup.path.empty()) return;
      targets.push_back({.container_id = container.id,
                         .cgroup = container.cgroup.path,
                         .detailed = is_detailed(pod, container)});
    });
    take(read_usage(root, targets, in.view.topology->hugepage_pools()), &Readings::usage, out);
  }};
}

std::string ask_about_what_is_in_use(const NodeView& view) {
  const auto [devices, cpus] = devices_and_cpus_in_use(view);
  return as_text(devices) + cpus.str();
}

SourceReader pci_reader(const Config& config) {
  return {.read = [root = HostRoot(config.host_root)](const ReadInput& in, Observation& out) {
    const auto [devices, cpus] = devices_and_cpus_in_use(in.view);
    take(read_pci(root, *in.view.topology, devices, cpus), &Readings::pci, out);
  }};
}

std::string ask_about_exclusive_cpus(const NodeView& view) {
  std::string text;
  for (const NoiseTarget& target : noise_targets(view))
    text += target.name + target.cgroup + target.cpus.str();
  return text;
}

SourceReader noise_reader(const Config& config) {
  const auto meter = std::make_shared<NoiseMeter>(HostRoot(config.host_root));
  return {.read = [=](const ReadInput& in, Observation& out) {
    keep_thread_off_exclusive_cpus(in.view);
    out.readings.noise = std::make_shared<const NoiseReading>(
        meter->read(noise_question(in.view, in.config.noise_share), in.stop));
  }};
}

SourceReader api_reader(const Config& /*config*/) {
  const auto provider = std::make_shared<ApiProvider>();
  const auto read = [=](const ReadInput& in, Observation& out) {
    const ApiOptions options{
        .access = {.kubeconfig = in.config.kubeconfig, .api_server = in.config.api_server},
        .node_name = in.config.name_of_node(*in.view.topology)};
    take(provider->read(options, in.stop), &Readings::api, out);
  };
  // A change may be the end of a failure, so it also cuts a back-off short.
  const auto take_change = [=] {
    return provider->take_change() ? SourceChange::kRestarted : SourceChange::kNone;
  };
  return {.read = read,
          .descriptor = provider->descriptor(),
          .take_change = take_change,
          .switch_off = [=] { provider->stop_watching(); }};
}

SourceReader requests_reader(const Config& config) {
  return {.read = [runtime = runtime_reader(config)](const ReadInput& in, Observation& out) {
    Observation listed;
    runtime.read(in, listed);
    out.status = listed.status;
    if (listed.status.ok())
      take(read_requests(in.config, in.view.topology, listed.readings.runtime, in.stop),
           &Readings::requests, out);
  }};
}

}  // namespace berth
