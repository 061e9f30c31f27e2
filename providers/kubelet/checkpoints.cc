#include "providers/kubelet/checkpoints.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "model/status.h"
#include "providers/os/files.h"

namespace berth {
namespace {

using nlohmann::json;

template <typename Parse>
auto read_checkpoint(const std::string& path, Parse parse) -> decltype(parse(json())) {
  ASSIGN_OR_RETURN(const std::string text, read_text_file(path));
  try {
    auto checkpoint = parse(json::parse(text));
    if (!checkpoint.ok()) return with_context(checkpoint.status(), path);
    return checkpoint;
  } catch (const json::exception& error) {
    return absl::InvalidArgumentError(path + ": " + printable(error.what()));
  }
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
  return checkpoint;
}

absl::StatusOr<MemoryCheckpoint> parse_memory(const json& file) {
  MemoryCheckpoint checkpoint{.policy = printable(file.at("policyName").get<std::string>())};
  for (const json& node : member(file, "machineState")) {
    NodeSet group;
    for (const json& cell : member(node, "cells")) {
      if (!is_valid_id(cell.get<std::int64_t>())) {
        return absl::InvalidArgumentError("no such NUMA node: " + cell.dump());
      }
      group.insert(cell.get<int>());
    }
    if (group.size() > 1 && std::ranges::count(checkpoint.groups, group) == 0) {
      checkpoint.groups.push_back(group);
    }
  }
  std::ranges::sort(checkpoint.groups, {}, &NodeSet::first);
  return checkpoint;
}

}  // namespace

absl::StatusOr<CpuCheckpoint> read_cpu_checkpoint(const std::string& path) {
  return read_checkpoint(path, parse_cpu);
}

absl::StatusOr<MemoryCheckpoint> read_memory_checkpoint(const std::string& path) {
  return read_checkpoint(path, parse_memory);
}

std::string to_json(const CpuCheckpoint& checkpoint) {
  json file = {{"policyName", checkpoint.policy}, {"defaultCpuSet", checkpoint.shared_pool.str()}};
  for (const auto& [uid, containers] : checkpoint.entries) {
    for (const auto& [name, cpus] : containers) file["entries"][uid][name] = cpus.str();
  }
  return file.dump();
}

std::string to_json(const MemoryCheckpoint& checkpoint) {
  json file = {{"policyName", checkpoint.policy}};
  for (const NodeSet& group : checkpoint.groups) {
    for (const int node : group) {
      file["machineState"][std::to_string(node)]["cells"] = std::vector(group.begin(), group.end());
    }
  }
  return file.dump();
}

}  // namespace berth
