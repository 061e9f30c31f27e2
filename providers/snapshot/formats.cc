#include "providers/snapshot/formats.h"

#include <fmt/format.h>
#include <google/protobuf/util/json_util.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/json/parse_json.h"
#include "base/status.h"
#include "base/text.h"
#include "model/cgroup_path.h"
#include "protos/pod_request.h"
#include "providers/runtime/cri_lists.h"

namespace berth {
namespace {

namespace util = google::protobuf::util;

constexpr const char* kDeviceNodesKey = "DeviceNodes";
constexpr const char* kAnnotationFactsKey = "AnnotationFacts";
constexpr const char* kFromLogLinksKey = "FromLogLinks";

absl::StatusOr<nlohmann::json> parse_object(const std::string& text) {
  ASSIGN_OR_RETURN(nlohmann::json document, parse_bounded_json(text));
  if (!document.is_object()) return absl::InvalidArgumentError("is not a JSON object");
  return document;
}

absl::Status to_proto(const nlohmann::json& document, google::protobuf::Message& message) {
  const std::string text = document.dump();
  const util::Status strict = util::JsonStringToMessage(text, &message);
  if (strict.ok()) return absl::OkStatus();
  util::JsonParseOptions lenient;
  lenient.ignore_unknown_fields = true;
  message.Clear();
  const util::Status relaxed = util::JsonStringToMessage(text, &message, lenient);
  // With no known field at all it is some other file, not an empty node.
  if (relaxed.ok() && message.ByteSizeLong() > 0) return absl::OkStatus();
  return absl::InvalidArgumentError(
      fmt::format("is not a {}: {}", message.GetDescriptor()->name(),
                  excerpt(trim((relaxed.ok() ? strict : relaxed).message().as_string()))));
}

// An empty cell is a value that could not be read.
template <typename Set>
absl::StatusOr<std::optional<Set>> parse_cell(std::string_view cell) {
  ASSIGN_OR_RETURN(const Set set, Set::parse(cell));
  return set.empty() ? std::nullopt : std::optional(set);
}

std::string_view unquoted(std::string_view cell) {
  cell = trim(cell);
  const bool quoted = cell.size() >= 2 && cell.starts_with('"') && cell.ends_with('"');
  return quoted ? cell.substr(1, cell.size() - 2) : cell;
}

absl::Status add_cgroup(std::map<std::string_view, std::string_view> row, KernelReading& reading) {
  Cgroup cgroup{.path = printable(row["cgroup"])};
  if (!cgroup.path.starts_with('/')) {
    return absl::InvalidArgumentError(
        fmt::format("'{}' is not a cgroup's path", excerpt(cgroup.path)));
  }
  ASSIGN_OR_RETURN(cgroup.cpus, parse_cell<CpuSet>(row["cpuset.cpus.effective"]));
  ASSIGN_OR_RETURN(cgroup.mems, parse_cell<NodeSet>(row["cpuset.mems.effective"]));
  if (is_kubepods(cgroup.path)) reading.kubepods = cgroup;
  std::string id(row["container"]);
  if (id.empty()) id = cgroup_owner(cgroup.path).value_or(CgroupOwner()).container_id;
  // The longer path is crun's child, where the processes are.
  if (!id.empty() && reading.cgroups[id].path.size() < cgroup.path.size()) {
    reading.cgroups[id] = std::move(cgroup);
  }
  return absl::OkStatus();
}

void store(const BytesByNode& bytes, facts::Usage::PerNode& message) {
  message.mutable_bytes()->insert(bytes.begin(), bytes.end());
}

BytesByNode load(const facts::Usage::PerNode& message) {
  BytesByNode bytes;
  for (const auto& [node, amount] : message.bytes()) bytes[node] = amount;
  return bytes;
}

}  // namespace

absl::Status parse_message(const std::string& json, google::protobuf::Message& message) {
  // Parsed here first, because protobuf's syntax errors give no line.
  ASSIGN_OR_RETURN(const nlohmann::json document, parse_object(json));
  return to_proto(document, message);
}

std::string print_message(const google::protobuf::Message& message) {
  util::JsonPrintOptions options;
  options.add_whitespace = true;
  options.preserve_proto_field_names = true;
  std::string json;
  const util::Status status = util::MessageToJsonString(message, &json, options);
  if (!status.ok())
    throw std::logic_error(status.ToString());  // Only a field of type Any can fail.
  return json;
}

absl::StatusOr<RuntimeReading> parse_cri(const std::string& json,
                                         const std::vector<Pattern>& annotations) {
  ASSIGN_OR_RETURN(const nlohmann::json document, parse_object(json));
  const auto part = [&](const std::string& method, google::protobuf::Message& reply) {
    if (!document.contains(method)) return absl::InvalidArgumentError("has no key " + method);
    return with_context(to_proto(document.at(method), reply), method);
  };
  CriLists lists;
  RETURN_IF_ERROR(part("ListPodSandbox", lists.sandboxes));
  RETURN_IF_ERROR(part("ListContainers", lists.containers));
  if (document.contains("Version")) RETURN_IF_ERROR(part("Version", lists.version));
  RuntimeReading reading = to_reading(lists.sandboxes, lists.containers, annotations);
  reading.runtime = to_version(lists.version);
  reading.is_from_log_links = document.value(kFromLogLinksKey, nlohmann::json()) == true;
  const nlohmann::json nodes = document.value(kDeviceNodesKey, nlohmann::json());
  const nlohmann::json derived = document.value(kAnnotationFactsKey, nlohmann::json());
  for (RuntimePod& pod : reading.pods) {
    if (facts::AnnotationFacts message; derived.contains(pod.ref.uid)) {
      RETURN_IF_ERROR(
          with_context(to_proto(derived.at(pod.ref.uid), message), kAnnotationFactsKey));
      pod.annotation_facts = to_annotation_facts(message);
    }
    for (RuntimeContainer& container : pod.containers) {
      if (!nodes.contains(container.id)) continue;
      for (const nlohmann::json& path : nodes.at(container.id)) {
        if (path.is_string()) container.device_nodes.insert(path.get<std::string>());
      }
    }
  }
  return reading;
}

std::string print_cri(const RuntimeReading& reading) {
  const CriLists lists = to_lists(reading);
  nlohmann::json nodes = nlohmann::json::object();
  nlohmann::json derived = nlohmann::json::object();
  for (const RuntimePod& pod : reading.pods) {
    if (pod.annotation_facts != AnnotationFacts())
      derived[printable(pod.ref.uid)] =
          nlohmann::json::parse(print_message(to_message(pod.annotation_facts)));
    for (const RuntimeContainer& container : pod.containers) {
      if (!container.device_nodes.empty()) nodes[printable(container.id)] = container.device_nodes;
    }
  }
  return fmt::format(
      "{{\"Version\": {},\n\"ListPodSandbox\": {},\n\"ListContainers\": {},\n\"{}\": {},\n\"{}\": "
      "{},\n\"{}\": {}}}\n",
      trim(print_message(lists.version)), trim(print_message(lists.sandboxes)),
      trim(print_message(lists.containers)), kDeviceNodesKey, nodes.dump(), kAnnotationFactsKey,
      derived.dump(), kFromLogLinksKey, reading.is_from_log_links);
}

absl::StatusOr<KernelReading> parse_cgroups(const std::string& table) {
  KernelReading reading;
  std::vector<std::string> columns;
  int number = 0;
  for (const std::string_view line : split(table, '\n')) {
    ++number;
    if (trim(line).empty() || line.starts_with('#')) continue;
    const std::vector<std::string_view> cells = split(line, '\t');
    if (columns.empty()) {
      for (const std::string_view cell : cells) columns.push_back(lower_case(unquoted(cell)));
      for (const char* needed : {"cgroup", "cpuset.cpus.effective", "cpuset.mems.effective"}) {
        if (std::ranges::count(columns, needed) == 1) continue;
        return absl::InvalidArgumentError(
            fmt::format("line {}: the tab-separated header needs one column {}", number, needed));
      }
      continue;
    }
    std::map<std::string_view, std::string_view> row;
    for (std::size_t i = 0; i < std::min(cells.size(), columns.size()); ++i) {
      row[columns[i]] = unquoted(cells[i]);
    }
    RETURN_IF_ERROR(
        with_context(add_cgroup(std::move(row), reading), fmt::format("line {}", number)));
  }
  if (columns.empty()) return absl::InvalidArgumentError("has no header");
  return reading;
}

std::string print_cgroups(const KernelReading& reading) {
  std::string table = "cgroup\tcpuset.cpus.effective\tcpuset.mems.effective\tcontainer\n";
  const auto add_row = [&](const Cgroup& cgroup, const std::string& id) {
    table += fmt::format("{}\t{}\t{}\t{}\n", printable(cgroup.path),
                         cgroup.cpus.value_or(CpuSet()).str(),
                         cgroup.mems.value_or(NodeSet()).str(), printable(id));
  };
  for (const auto& [id, cgroup] : reading.cgroups) add_row(cgroup, id);
  if (!reading.kubepods.path.empty()) add_row(reading.kubepods, "");
  return table;
}

facts::Usage to_message(const UsageReading& reading) {
  facts::Usage message;
  for (const auto& [id, usage] : reading.containers) {
    facts::Usage::Container& entry = (*message.mutable_containers())[id];
    store(usage.anonymous, *entry.mutable_anonymous());
    store(usage.file, *entry.mutable_file());
    for (const auto& [resource, bytes] : usage.hugepages)
      store(bytes, (*entry.mutable_hugepages())[resource]);
    if (usage.throttling) {
      entry.mutable_throttling()->set_periods(usage.throttling->periods);
      entry.mutable_throttling()->set_throttled_periods(usage.throttling->throttled_periods);
      entry.mutable_throttling()->set_throttled_seconds(usage.throttling->throttled_seconds);
    }
    if (usage.pressure) {
      entry.mutable_pressure()->set_recent_ratio(usage.pressure->recent_ratio);
      entry.mutable_pressure()->set_total_seconds(usage.pressure->total_seconds);
    }
  }
  return message;
}

UsageReading to_reading(const facts::Usage& message) {
  UsageReading reading;
  for (const auto& [id, entry] : message.containers()) {
    Usage& usage = reading.containers[id];
    usage.anonymous = load(entry.anonymous());
    usage.file = load(entry.file());
    for (const auto& [resource, bytes] : entry.hugepages()) usage.hugepages[resource] = load(bytes);
    if (entry.has_throttling()) {
      usage.throttling = {.periods = entry.throttling().periods(),
                          .throttled_periods = entry.throttling().throttled_periods(),
                          .throttled_seconds = entry.throttling().throttled_seconds()};
    }
    if (entry.has_pressure()) {
      usage.pressure = {.recent_ratio = entry.pressure().recent_ratio(),
                        .total_seconds = entry.pressure().total_seconds()};
    }
  }
  return reading;
}

facts::Pci to_message(const PciReading& reading) {
  facts::Pci message;
  for (const auto& [address, link] : reading.links) {
    facts::Pci::Link& entry = (*message.mutable_links())[address];
    entry.set_width(link.width);
    entry.set_device_max_width(link.device_max_width);
    entry.set_slot_max_width(link.slot_max_width);
  }
  for (const Interrupt& interrupt : reading.interrupts) {
    facts::Pci::Interrupt& entry = *message.add_interrupts();
    entry.set_number(interrupt.number);
    entry.set_pci_address(interrupt.pci_address);
    entry.set_cpus(interrupt.cpus.str());
  }
  return message;
}

PciReading to_reading(const facts::Pci& message) {
  PciReading reading;
  for (const auto& [address, entry] : message.links()) {
    reading.links[address] = {.width = entry.width(),
                              .device_max_width = entry.device_max_width(),
                              .slot_max_width = entry.slot_max_width()};
  }
  for (const facts::Pci::Interrupt& entry : message.interrupts()) {
    reading.interrupts.push_back({.number = entry.number(),
                                  .pci_address = entry.pci_address(),
                                  .cpus = CpuSet::parse(entry.cpus()).value_or(CpuSet())});
  }
  return reading;
}

}  // namespace berth
