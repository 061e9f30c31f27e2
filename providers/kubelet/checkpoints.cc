#include "providers/kubelet/checkpoints.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <set>

#include "base/json/parse_json.h"
#include "base/os/files.h"
#include "base/status.h"

namespace berth {
namespace {

using nlohmann::json;

template <typename Parse>
auto parse_checkpoint(const std::string& path, const std::string& text, Parse parse)
    -> decltype(parse(json())) {
  const auto document = parse_bounded_json(text);
  if (!document.ok()) return absl::DataLossError(path + ": " + message_of(document.status()));
  try {
    auto checkpoint = parse(*document);
    if (!checkpoint.ok()) return with_context(checkpoint.status(), path);
    return checkpoint;
  } catch (const json::exception& error) {
    return absl::InvalidArgumentError(path + ": " + printable(error.what()));
  }
}

template <typename Parse>
auto read_checkpoint(const std::string& path, Parse parse) -> decltype(parse(json())) {
  ASSIGN_OR_RETURN(const std::string text, read_text_file(path));
  return parse_checkpoint(path, text, parse);
}

// Go writes an empty map as null, or leaves it out.
const json& member(const json& object, const char* key) {
  static const json nothing;
  return object.contains(key) ? object.at(key) : nothing;
}

absl::StatusOr<CpuCheckpoint> parse_cpu(const json& file) {
  CpuCheckpoint checkpoint{.policy = printable(file.at("policyName").get<std::string>())};
  ASSIGN_OR_RETURN(checkpoint.shared_pool, CpuSet::parse(file.value("defaultCpuSet", "")));
  for (const auto& pod : member(file, "entries").items()) {
    for (const auto& container : pod.value().items()) {
      ASSIGN_OR_RETURN(checkpoint.entries[pod.key()][container.key()],
                       CpuSet::parse(container.value().get<std::string>()));
    }
  }
  for (const auto& pod : member(file, "podEntries").items()) {
    ASSIGN_OR_RETURN(checkpoint.pod_entries[pod.key()],
                     CpuSet::parse(pod.value().value("cpuSet", "")));
  }
  return checkpoint;
}

absl::StatusOr<NodeSet> parse_nodes(const json& list) {
  NodeSet nodes;
  for (const json& id : list) {
    if (!is_valid_id(id.get<std::int64_t>()))
      return absl::InvalidArgumentError("no such NUMA node: " + id.dump());
    nodes.insert(id.get<int>());
  }
  return nodes;
}

absl::StatusOr<MemoryCheckpoint> parse_memory(const json& file) {
  MemoryCheckpoint checkpoint{.policy = printable(file.at("policyName").get<std::string>())};
  for (const auto& state : member(file, "machineState").items()) {
    const auto id = parse_number<std::uint16_t>(state.key());
    if (!id) return absl::InvalidArgumentError("no such NUMA node: " + excerpt(state.key()));
    BookedNode& node = checkpoint.nodes[*id];
    node.blocks = state.value().value("numberOfAssignments", 0);
    ASSIGN_OR_RETURN(node.group, parse_nodes(member(state.value(), "cells")));
    for (const auto& type : member(state.value(), "memoryMap").items()) {
      if (const auto bytes = type.value().value("reserved", std::uint64_t{0}); bytes > 0)
        node.bytes[type.key()] = bytes;
      if (type.value().contains("total"))
        checkpoint.totals[*id][printable(type.key())] = {
            .total = type.value().value("total", std::uint64_t{0}),
            .system_reserved = type.value().value("systemReserved", std::uint64_t{0})};
    }
  }
  for (const auto& pod : member(file, "entries").items()) {
    for (const auto& container : pod.value().items()) {
      for (const json& block : container.value()) {
        ASSIGN_OR_RETURN(NodeSet nodes, parse_nodes(block.at("numaAffinity")));
        checkpoint.entries[pod.key()][container.key()].push_back(
            {.type = block.at("type").get<std::string>(),
             .bytes = block.at("size").get<std::uint64_t>(),
             .nodes = std::move(nodes)});
      }
    }
  }
  return checkpoint;
}

// An entry also has the plugin's whole reply, with the container's variables: that is not kept.
absl::StatusOr<DeviceCheckpoint> parse_devices(const json& file) {
  DeviceCheckpoint checkpoint;
  for (const json& entry : member(file.at("Data"), "PodDeviceEntries")) {
    std::vector<DeviceRef>& devices =
        checkpoint.entries[entry.at("PodUID").get<std::string>()]
                          [entry.at("ContainerName").get<std::string>()];
    // They are listed by node, so one that is on two nodes is there twice.
    std::set<std::string> ids;
    for (const json& on_node : member(entry, "DeviceIDs")) {
      for (const json& id : on_node) ids.insert(id.get<std::string>());
    }
    for (const std::string& id : ids)
      devices.push_back({.resource = entry.at("ResourceName").get<std::string>(), .id = id});
  }
  for (auto& [uid, containers] : checkpoint.entries) {
    for (auto& [name, devices] : containers)
      std::ranges::stable_sort(devices, {}, &DeviceRef::resource);
  }
  for (const auto& resource : member(file.at("Data"), "RegisteredDevices").items())
    checkpoint.resources.insert(printable(resource.key()));
  return checkpoint;
}

json to_list(const NodeSet& nodes) { return std::vector(nodes.begin(), nodes.end()); }

}  // namespace

absl::StatusOr<CpuCheckpoint> read_cpu_checkpoint(const std::string& path) {
  return read_checkpoint(path, parse_cpu);
}

absl::StatusOr<MemoryCheckpoint> read_memory_checkpoint(const std::string& path) {
  return read_checkpoint(path, parse_memory);
}

absl::StatusOr<DeviceCheckpoint> read_device_checkpoint(const std::string& path) {
  return read_checkpoint(path, parse_devices);
}

absl::StatusOr<CpuCheckpoint> parse_cpu_checkpoint(const std::string& path,
                                                   const std::string& text) {
  return parse_checkpoint(path, text, parse_cpu);
}

absl::StatusOr<MemoryCheckpoint> parse_memory_checkpoint(const std::string& path,
                                                         const std::string& text) {
  return parse_checkpoint(path, text, parse_memory);
}

absl::StatusOr<DeviceCheckpoint> parse_device_checkpoint(const std::string& path,
                                                         const std::string& text) {
  return parse_checkpoint(path, text, parse_devices);
}

absl::StatusOr<RegisteredDevices> read_registered_devices(const std::string& path) {
  return read_checkpoint(path, [](const json& file) -> absl::StatusOr<RegisteredDevices> {
    RegisteredDevices devices;
    for (const auto& [resource, ids] : member(member(file, "Data"), "RegisteredDevices").items()) {
      if (!ids.is_null()) ids.get_to(devices[resource]);
    }
    return devices;
  });
}

void note_if_malformed(const char* name, const absl::Status& result, KubeletState& state) {
  if (absl::IsDataLoss(result))
    state.malformed_files[name] = message_of(result);
  else
    state.malformed_files.erase(name);
}

std::string to_json(const CpuCheckpoint& checkpoint) {
  json file = {{"policyName", checkpoint.policy}, {"defaultCpuSet", checkpoint.shared_pool.str()}};
  for (const auto& [uid, containers] : checkpoint.entries) {
    for (const auto& [name, cpus] : containers) file["entries"][uid][name] = cpus.str();
  }
  for (const auto& [uid, cpus] : checkpoint.pod_entries)
    file["podEntries"][uid]["cpuSet"] = cpus.str();
  return file.dump();
}

std::string to_json(const MemoryCheckpoint& checkpoint) {
  json file = {{"policyName", checkpoint.policy}};
  for (const auto& [id, node] : checkpoint.nodes) {
    json& state = file["machineState"][std::to_string(id)];
    state = {{"numberOfAssignments", node.blocks}, {"cells", to_list(node.group)}};
    for (const auto& [type, bytes] : node.bytes) state["memoryMap"][type]["reserved"] = bytes;
  }
  for (const auto& [id, types] : checkpoint.totals) {
    for (const auto& [type, recorded] : types) {
      json& amounts = file["machineState"][std::to_string(id)]["memoryMap"][type];
      amounts["total"] = recorded.total;
      amounts["systemReserved"] = recorded.system_reserved;
    }
  }
  for (const auto& [uid, containers] : checkpoint.entries) {
    for (const auto& [name, blocks] : containers) {
      for (const MemoryBlock& block : blocks)
        file["entries"][uid][name].push_back(
            {{"numaAffinity", to_list(block.nodes)}, {"type", block.type}, {"size", block.bytes}});
    }
  }
  return file.dump();
}

std::string to_json(const DeviceCheckpoint& checkpoint) {
  json entries = json::array();
  for (const auto& [uid, containers] : checkpoint.entries) {
    for (const auto& [name, devices] : containers) {
      for (const DeviceRef& device : devices) {
        json& entry = entries.emplace_back(
            json{{"PodUID", uid}, {"ContainerName", name}, {"ResourceName", device.resource}});
        entry["DeviceIDs"]["-1"].push_back(device.id);
      }
    }
  }
  // The ids on offer are left out, since the allocatable reply has them.
  json registered = json::object();
  for (const std::string& resource : checkpoint.resources) registered[resource] = nullptr;
  return json{{"Data", {{"PodDeviceEntries", entries}, {"RegisteredDevices", registered}}}}.dump();
}

}  // namespace berth
