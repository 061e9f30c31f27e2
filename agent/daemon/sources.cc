#include "agent/daemon/sources.h"

#include "agent/actuate/interrupt_originals.h"
#include "base/os/files.h"
#include "base/os/threads.h"
#include "base/status.h"
#include "protos/noise_messages.h"
#include "protos/pod_request.h"
#include "providers/api/api_objects.h"
#include "providers/gpu/gpu_messages.h"
#include "providers/ledger/ledger.h"
#include "providers/runtime/log_links.h"
#include "providers/snapshot/formats.h"

namespace berth {
namespace {

using namespace std::chrono_literals;

// Early reads are spaced, since under churn each would be asked for many times a second.
PollTiming every(Duration interval, Duration spacing, Duration longest_read = 10s) {
  return {.interval = interval,
          .spacing = std::min(spacing, interval),
          .hung_after = 2 * interval + longest_read,
          .one_shot_limit = longest_read};
}

bool knows_containers(const Config& config) {
  return has_runtime(config) || is_directory(HostRoot(config.host_root).path(kContainerLogFolder));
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

PollTiming runtime_timing(const Config& config) {
  PollTiming timing = every(config.runtime_interval, 1s, 3 * kRuntimeTimeout);
  timing.retries_soon = true;
  return timing;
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
       .question = ask_about_pinned_containers,
       .partial_question = ask_about_running_containers,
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
  Observation observation{.source = spec.source,
                          .began = began,
                          .valid_for = spec.timing(input.config).hung_after,
                          .is_partial = input.is_partial};
  const absl::Status thrown =
      catch_exceptions(name_of(spec.source), [&] { reader.read(input, observation); });
  if (!thrown.ok()) {
    observation.readings = {};
    observation.status = thrown;
  }
  return observation;
}

}  // namespace berth
