#include "agent/daemon/sources.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "agent/actuate/interrupt_originals.h"
#include "agent/daemon/noise_targets.h"
#include "agent/daemon/running_requests.h"
#include "base/os/environment.h"
#include "base/os/threads.h"
#include "base/status.h"
#include "model/device_index.h"
#include "model/dra_drivers.h"
#include "protos/noise_messages.h"
#include "protos/pod_request.h"
#include "providers/api/api_objects.h"
#include "providers/api/api_provider.h"
#include "providers/cgroup/cpusets.h"
#include "providers/cgroup/usage.h"
#include "providers/dra/cdi_specs.h"
#include "providers/gpu/drivers.h"
#include "providers/gpu/gpu_messages.h"
#include "providers/gpu/nvml_provider.h"
#include "providers/hardware/hardware.h"
#include "providers/kubelet/kubelet_provider.h"
#include "providers/ledger/ledger.h"
#include "providers/noise/noise_meter.h"
#include "providers/pci/pci.h"
#include "providers/runtime/log_links.h"
#include "providers/runtime/runtime_provider.h"
#include "providers/snapshot/formats.h"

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
          .hung_after = 2 * interval + longest_read,
          .one_shot_limit = longest_read};
}

template <typename Range>
std::string as_text(const Range& range) {
  return fmt::format("{}", fmt::join(range, "\n"));
}

bool has_runtime(const Config& config) { return config.runtime_socket != "none"; }

bool knows_containers(const Config& config) {
  return has_runtime(config) || is_directory(HostRoot(config.host_root).path(kContainerLogFolder));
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

std::string ask_about_devices(const NodeView& view) { return as_text(unknown_devices(view)); }

template <typename Visit>
void for_each_running(const NodeView& view, const Visit& visit) {
  for_each_container(view, [&](const PodView& pod, const ContainerView& container) {
    if (container.running()) visit(pod, container);
  });
}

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

PollTiming kubelet_timing(const Config& config) {
  // The kubelet's rate limit is shared. A read makes two calls, and this spacing allows a burst of
  // 3, 6 more and one under way in any second: 20 calls.
  return {
      .interval = config.poll_interval,
      .spacing = 160ms,
      .retries_soon = true,
      .hung_after = std::max<Duration>(3 * config.poll_interval, 3s) + 2 * config.kubelet_timeout,
      .one_shot_limit = config.kubelet_connect_timeout + 2 * config.kubelet_timeout + 5s};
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

PollTiming runtime_timing(const Config& config) {
  PollTiming timing = every(config.runtime_interval, 1s, 3 * kRuntimeTimeout);
  timing.retries_soon = true;
  return timing;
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
    take(provider->read(containers), &Readings::kernel, out);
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

std::pair<std::set<std::string>, CpuSet> devices_and_cpus_in_use(const NodeView& view) {
  std::set<std::string> devices;
  CpuSet cpus;
  for_each_container(view, [&](const PodView& pod, const ContainerView& container) {
    cpus |= pod.pod_level.cpus | container.cpus;
    for (const DeviceRef& device : container.devices) devices.insert(device.pci_address);
  });
  return {devices, cpus};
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

// Containers stay pinned when Berth stops enforcing, so a saved ledger is reported in any mode.
bool has_placements(const Config& config) {
  return config.mode != Mode::kObserve || config.repair || exists(ledger_path(config.state_dir));
}

PollTiming own_report_timing(const Config& /*config*/) { return {.hung_after = 2min}; }

// `parse` takes the text, and the patterns of the annotations to keep.
template <typename Reading, typename Print, typename Parse>
SnapshotFile text_file(const std::string& name, std::shared_ptr<const Reading> Readings::* member,
                       Print print, Parse parse) {
  return {.name = name,
          .print =
              [=](const Readings& readings) {
                return readings.*member ? std::optional(print(*(readings.*member))) : std::nullopt;
              },
          .parse = [=](const std::string& text, const std::vector<Pattern>& annotations,
                       Readings& readings) -> absl::Status {
            ASSIGN_OR_RETURN(Reading reading, parse(text, annotations));
            readings.*member = std::make_shared<const Reading>(std::move(reading));
            return absl::OkStatus();
          }};
}

// For a reading that has a protobuf message, with to_message() and to_reading().
template <typename Reading>
SnapshotFile json_file(const std::string& name, std::shared_ptr<const Reading> Readings::* member) {
  return text_file(
      name, member, [](const Reading& reading) { return print_message(to_message(reading)); },
      [](const std::string& json, const auto& /*annotations*/) -> absl::StatusOr<Reading> {
        decltype(to_message(Reading())) message;
        RETURN_IF_ERROR(parse_message(json, message));
        return to_reading(message);
      });
}

}  // namespace

const std::vector<SourceSpec>& all_sources() {
  static const std::vector<SourceSpec> sources = {
      {.source = Source::kHardware,
       .scope = ReadScope::kHardware,
       .timing = [](const Config&) { return every(2s, 2s, 60s); },
       .question = ask_about_devices,
       .make_reader = hardware_reader},
      {.source = Source::kGpu,
       .scope = ReadScope::kTopology,
       .timing = [](const Config& config) { return every(config.gpu_interval, 5s); },
       .question = ask_about_devices,
       .make_reader = gpu_reader,
       .snapshot = json_file("gpus.json", &Readings::gpu)},
      {.source = Source::kNvml,
       .scope = ReadScope::kTopology,
       .enabled = [](const Config& config) { return config.nvml; },
       .timing =
           [](const Config& config) {
             return every(config.nvml_interval, 15s, config.nvml_timeout + 1s);
           },
       .question = ask_about_devices,
       .make_reader = nvml_reader,
       .snapshot = json_file("nvml.json", &Readings::nvml)},
      {.source = Source::kKubelet,
       .scope = ReadScope::kPods,
       .timing = kubelet_timing,
       .make_reader = kubelet_reader},
      {.source = Source::kRuntime,
       .scope = ReadScope::kPods,
       .enabled = knows_containers,
       .timing = runtime_timing,
       .question = ask_about_pods,
       .make_reader = runtime_reader,
       .snapshot = text_file("cri.json", &Readings::runtime, print_cri, parse_cri)},
      {.source = Source::kKernel,
       .enabled = knows_containers,
       .timing = [](const Config& config) { return every(config.kernel_interval, 1s); },
       .question = ask_about_running_containers,
       .make_reader = kernel_reader,
       .snapshot =
           text_file("cgroups.tsv", &Readings::kernel, print_cgroups,
                     [](const std::string& table, const auto&) { return parse_cgroups(table); })},
      {.source = Source::kUsage,
       .enabled = knows_containers,
       .timing = [](const Config& config) { return every(config.usage_interval, 5s); },
       .question = ask_about_detailed_containers,
       .make_reader = usage_reader,
       .snapshot = json_file("usage.json", &Readings::usage)},
      {.source = Source::kPci,
       .timing = [](const Config& config) { return every(config.pci_interval, 10s); },
       .question = ask_about_what_is_in_use,
       .make_reader = pci_reader,
       .snapshot = json_file("pci.json", &Readings::pci)},
      {.source = Source::kNoise,
       .enabled = [](const Config& config) { return config.noise_interval > Duration::zero(); },
       .timing = [](const Config& config) { return every(config.noise_interval, 10s); },
       .question = ask_about_exclusive_cpus,
       .make_reader = noise_reader,
       .snapshot = json_file("noise.json", &Readings::noise)},
      {.source = Source::kApi,
       .scope = ReadScope::kPods,
       .enabled = [](const Config& config) { return config.watch_api; },
       .timing = [](const Config&) { return every(15s, 200ms, 15s); },
       .make_reader = api_reader,
       .snapshot = json_file("api.json", &Readings::api)},
      {.source = Source::kRequests,
       .scope = ReadScope::kRequests,
       .enabled = has_runtime,
       .timing = [](const Config&) { return every(1min, 1min, 1min); },
       .make_reader = requests_reader,
       .snapshot = json_file("requests.json", &Readings::requests)},
      {.source = Source::kPlacement,
       .enabled = has_placements,
       .timing = own_report_timing,
       .snapshot = json_file("placements.json", &Readings::placement)},
      {.source = Source::kDevicePlugin,
       .enabled =
           [](const Config& config) {
             return !config.devices.empty() || !config.cpu_resource.empty();
           },
       .timing = own_report_timing},
      // Masks that were changed earlier are given back even if steering is off now.
      {.source = Source::kInterrupts,
       .enabled =
           [](const Config& config) {
             return config.steer_interrupts != "off" ||
                    exists(interrupt_originals_path(config.state_dir));
           },
       .timing = own_report_timing},
  };
  return sources;
}

std::vector<SnapshotFile> snapshot_files() {
  std::vector<SnapshotFile> files;
  for (const SourceSpec& spec : all_sources()) {
    if (!spec.snapshot.name.empty()) files.push_back(spec.snapshot);
  }
  return files;
}

Observation observe(const SourceSpec& spec, const SourceReader& reader, const ReadInput& input,
                    TimePoint began) {
  Observation observation{
      .source = spec.source, .began = began, .valid_for = spec.timing(input.config).hung_after};
  const absl::Status thrown =
      catch_exceptions(name_of(spec.source), [&] { reader.read(input, observation); });
  if (!thrown.ok()) {
    observation.readings = {};
    observation.status = thrown;
  }
  return observation;
}

}  // namespace berth
