#include "providers/snapshot/snapshot.h"

#include <fmt/format.h>

#include "base/os/files.h"
#include "base/status.h"
#include "protos/snapshot.pb.h"
#include "providers/dra/checkpoint.h"
#include "providers/dra/dra_files.h"
#include "providers/hardware/hardware.h"
#include "providers/kubelet/checkpoints.h"
#include "providers/kubelet/replies.h"
#include "providers/kubelet/settings.h"
#include "providers/snapshot/formats.h"

namespace berth {
namespace {

constexpr const char* kMarkFile = "snapshot.json";
constexpr const char* kDraFile = "dra.json";
constexpr const char* kConfigFile = "kubelet-config.yaml";
constexpr const char* kEditedConfigFile = "kubelet-config-edited.yaml";

KubeletState read_state(const SnapshotFiles& snapshot, const facts::Snapshot& mark,
                        std::vector<std::string>& problems) {
  const auto usable = [&](const absl::Status& status) {
    if (!status.ok() && !absl::IsNotFound(status)) problems.push_back(message_of(status));
    return status.ok();
  };
  const auto read_settings = [&](const char* name, bool is_partial) {
    KubeletSettings settings;
    const auto text = snapshot.text(name, kMiB);
    const auto coverage =
        text.ok() ? merge_kubelet_config(snapshot.path_of(name), *text, settings) : text.status();
    if (!usable(coverage.status()))
      settings = {};
    else if (*coverage == ConfigCoverage::kWhole && !is_partial)
      fill_in_defaults(settings);
    settings.flags_unseen = mark.kubelet_flags_unseen();
    if (!mark.kubelet_version().empty()) settings.version = excerpt(mark.kubelet_version());
    return settings;
  };
  const auto read_checkpoint = [&](const char* name, auto parse) {
    const auto text = snapshot.text(name, kDefaultFileLimit);
    return text.ok() ? parse(snapshot.path_of(name), *text) : text.status();
  };
  KubeletState state{.settings = read_settings(kConfigFile, mark.partial_kubelet_config())};
  if (snapshot.has(kEditedConfigFile))
    state.edited_settings = read_settings(kEditedConfigFile, mark.partial_edited_kubelet_config());
  const auto cpu = read_checkpoint(kCpuCheckpointName, parse_cpu_checkpoint);
  if (usable(cpu.status())) state.cpu_checkpoint = *cpu;
  note_if_malformed(kCpuCheckpointName, cpu.status(), state);
  const auto memory = read_checkpoint(kMemoryCheckpointName, parse_memory_checkpoint);
  if (usable(memory.status())) state.memory_checkpoint = *memory;
  note_if_malformed(kMemoryCheckpointName, memory.status(), state);
  for (const auto& [name, cause] : mark.malformed_kubelet_files())
    state.malformed_files[excerpt(name)] = printable(cause);
  if (const auto devices = read_checkpoint(kDeviceCheckpointName, parse_device_checkpoint);
      usable(devices.status())) {
    state.device_checkpoint = *devices;
  }
  return state;
}

absl::StatusOr<DraState> read_dra(const SnapshotFiles& snapshot) {
  DraState state;
  if (snapshot.has(kDraFile)) {
    ASSIGN_OR_RETURN(const auto message, read_message<facts::Dra>(snapshot, kDraFile));
    state = to_reading(message);
  }
  const auto text = snapshot.text(kDraCheckpointName, kDefaultFileLimit);
  if (auto claims = text.ok() ? parse_dra_checkpoint(*text) : text.status(); claims.ok())
    state.claims = *std::move(claims);
  else if (!absl::IsNotFound(claims.status()) && !absl::IsUnimplemented(claims.status()))
    state.damaged_files[kDraCheckpointName] = message_of(claims.status());
  return state;
}

absl::StatusOr<KubeletReading> read_kubelet(const SnapshotFiles& snapshot,
                                            const facts::Snapshot& mark,
                                            std::vector<std::string>& problems) {
  ASSIGN_OR_RETURN(auto list,
                   read_message<podresources::ListPodResourcesResponse>(snapshot, "list.json"));
  sort_reply(list);
  KubeletReading reading = to_reading(list);
  if (!mark.no_allocatable()) {
    ASSIGN_OR_RETURN(auto allocatable, read_message<podresources::AllocatableResourcesResponse>(
                                           snapshot, "allocatable.json"));
    sort_reply(allocatable);
    reading.allocatable = to_allocatable(allocatable);
  }
  reading.state = read_state(snapshot, mark, problems);
  ASSIGN_OR_RETURN(reading.state.dra, read_dra(snapshot));
  return reading;
}

absl::StatusOr<facts::Snapshot> read_mark(const SnapshotFiles& snapshot) {
  if (!snapshot.has(kMarkFile)) return facts::Snapshot();
  ASSIGN_OR_RETURN(facts::Snapshot mark, read_message<facts::Snapshot>(snapshot, kMarkFile));
  if (mark.format() > kSnapshotFormat) {
    return absl::InvalidArgumentError(
        fmt::format("{}: is format {}, and this Berth reads up to {}; upgrade it",
                    snapshot.path_of(kMarkFile), mark.format(), kSnapshotFormat));
  }
  return mark;
}

void add_kubelet_files(const KubeletReading& kubelet, FilesByName& files) {
  podresources::ListPodResourcesResponse list;
  for (const Pod& pod : kubelet.pods) {
    podresources::PodResources& entry = *list.add_pod_resources();
    entry.ParseFromString(pod.wire);
    entry.clear_annotations();  // Katalyst's kubelet sends them.
  }
  files["list.json"] = print_message(list);
  if (kubelet.allocatable) {
    podresources::AllocatableResourcesResponse allocatable;
    allocatable.ParseFromString(kubelet.allocatable->wire);
    files["allocatable.json"] = print_message(allocatable);
  }
  const KubeletState& state = kubelet.state;
  files[kConfigFile] = to_yaml(state.settings);
  if (state.edited_settings) files[kEditedConfigFile] = to_yaml(*state.edited_settings);
  if (state.cpu_checkpoint) files[kCpuCheckpointName] = to_json(*state.cpu_checkpoint);
  if (state.memory_checkpoint) files[kMemoryCheckpointName] = to_json(*state.memory_checkpoint);
  if (state.device_checkpoint) files[kDeviceCheckpointName] = to_json(*state.device_checkpoint);
  if (state.dra.claims) files[kDraCheckpointName] = print_dra_checkpoint(*state.dra.claims);
  if (const facts::Dra dra = to_message(state.dra); dra.ByteSizeLong() > 0)
    files[kDraFile] = print_message(dra);

  facts::Snapshot mark;
  mark.set_format(kSnapshotFormat);
  mark.set_partial_kubelet_config(!state.settings.is_complete);
  mark.set_partial_edited_kubelet_config(state.edited_settings &&
                                         !state.edited_settings->is_complete);
  mark.mutable_malformed_kubelet_files()->insert(state.malformed_files.begin(),
                                                 state.malformed_files.end());
  mark.set_no_allocatable(!kubelet.allocatable);
  mark.set_kubelet_flags_unseen(state.settings.flags_unseen);
  mark.set_kubelet_version(state.settings.version.value_or(""));
  files[kMarkFile] = print_message(mark);
}

}  // namespace

absl::StatusOr<Readings> read_snapshot(const SnapshotFiles& snapshot,
                                       const std::vector<SnapshotFile>& files,
                                       const std::vector<Pattern>& annotations,
                                       std::vector<std::string>& problems) {
  ASSIGN_OR_RETURN(const facts::Snapshot mark, read_mark(snapshot));
  ASSIGN_OR_RETURN(const std::string xml, snapshot.text(kTopologyFile, kMostTopologyBytes));
  ASSIGN_OR_RETURN(Topology topology, parse_topology(snapshot.path_of(kTopologyFile), xml));
  ASSIGN_OR_RETURN(KubeletReading kubelet, read_kubelet(snapshot, mark, problems));
  Readings readings{.hardware = std::make_shared<const Topology>(std::move(topology)),
                    .kubelet = std::make_shared<const KubeletReading>(std::move(kubelet))};
  for (const SnapshotFile& file : files) {
    if (!snapshot.has(file.name)) continue;
    ASSIGN_OR_RETURN(const std::string text, snapshot.text(file.name));
    RETURN_IF_ERROR(
        with_context(file.parse(text, annotations, readings), snapshot.path_of(file.name)));
  }
  return readings;
}

FilesByName print_snapshot(const std::vector<SnapshotFile>& files, const Readings& readings,
                           const std::string& topology_xml) {
  FilesByName contents = {{kTopologyFile, topology_xml}};
  add_kubelet_files(*readings.kubelet, contents);
  for (const SnapshotFile& file : files) {
    if (auto text = file.print(readings)) contents[file.name] = *std::move(text);
  }
  return contents;
}

}  // namespace berth
