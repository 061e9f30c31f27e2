#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.h"
#include "render/layout.h"
#include "render/phrases.h"
#include "render/text.h"

namespace berth::render {
namespace {

std::string policy(std::string_view name, bool known, const std::string& value,
                   const google::protobuf::Map<std::string, std::string>& options = {}) {
  std::set<std::string> sorted;
  for (const auto& [key, text] : options)
    sorted.insert(text == "true" ? key : fmt::format("{}={}", key, text));
  return fmt::format("{} policy {}{}", name, known ? value : "unknown",
                     sorted.empty() ? "" : fmt::format(" ({})", fmt::join(sorted, ", ")));
}

bool pins_nothing(const v1::Node& node) {
  const v1::Kubelet& kubelet = node.kubelet();
  if (kubelet.cpu_policy() == "static" || kubelet.memory_policy() == "Static") return false;
  if (kubelet.has_cpu_policy() && kubelet.has_memory_policy()) return true;
  // If the kubelet's policies are unknown, go by whether it reports any CPUs or memory as
  // allocatable or assigned.
  for (const v1::NumaResource& row : node.resources()) {
    if ((row.resource() == "cpu" || row.resource() == "memory") &&
        (row.has_allocatable() || row.assigned() > 0))
      return false;
  }
  return true;
}

std::size_t leftover_pins(const v1::Node& node) {
  std::size_t pins = 0;
  for (const v1::Pod& pod : node.pods())
    pins += std::ranges::count_if(pod.containers(), &v1::Container::leftover_pin);
  return pins;
}

std::string kubelet_lines(const v1::Node& node) {
  const v1::Kubelet& kubelet = node.kubelet();
  if (!kubelet.known())
    return paragraph("Kubelet: ", "no list of pods, so who holds what is unknown");
  const std::string indent(9, ' ');
  std::string out = paragraph(
      "Kubelet: ",
      join({policy("CPU", kubelet.has_cpu_policy(), kubelet.cpu_policy(), kubelet.cpu_options()),
            policy("memory", kubelet.has_memory_policy(), kubelet.memory_policy()),
            policy("topology", kubelet.has_topology_policy(), kubelet.topology_policy(),
                   kubelet.topology_options()),
            kubelet.topology_scope() == "pod" ? "scope pod" : ""}));
  if (pins_nothing(node) && leftover_pins(node) == 0 &&
      (node.enforcement().mode() != "enforce" || node.enforcement().policy().empty()))
    out += paragraph(
        indent,
        "The kubelet pins nothing: any container may use any CPU and any NUMA node's memory.");
  if (kubelet.settling())
    out += paragraph(indent,
                     "It has just restarted; pods that it has not listed again are kept for now.");
  const auto labelled = [](const char* label, const std::string& value) {
    return value.empty() ? "" : label + value;
  };
  const std::string pools = join(
      {labelled("reserved CPUs ", kubelet.reserved_cpus()),
       labelled("shared CPUs ", kubelet.shared_cpus()),
       labelled("held by init containers or not yet released ", kubelet.unlisted_cpus()),
       labelled("memory groups ",
                join({kubelet.memory_groups().begin(), kubelet.memory_groups().end()}, " and "))},
      "; ");
  return pools.empty() ? out : out + paragraph(indent, pools);
}

std::string enforcement_lines(const v1::Enforcement& enforcement) {
  if (enforcement.mode().empty() || enforcement.mode() == "observe") return "";
  if (enforcement.policy().empty())
    return paragraph("Berth:   ", "mode " + enforcement.mode() + ", but it is placing nothing");
  std::string text = (enforcement.mode() == "enforce" ? "enforces policy " : "dry run of policy ") +
                     enforcement.policy();
  if (enforcement.shadow()) text += ", as a shadow of the kubelet";
  if (enforcement.channel() == "nri") text += " through NRI";
  if (enforcement.channel() == "cri") text += " through CRI, after containers start";
  std::set<std::string> pools;
  for (const auto& [name, cpus] : enforcement.pools())
    pools.insert(fmt::format("pool {} {}", name, cpus));
  if (!enforcement.withheld_cpus().empty()) pools.insert("withheld " + enforcement.withheld_cpus());
  return paragraph("Berth:   ", text) +
         (pools.empty() ? ""
                        : paragraph(std::string(9, ' '), join({pools.begin(), pools.end()}, "; ")));
}

std::string leftover_lines(const v1::Node& node) {
  const std::size_t pins = leftover_pins(node);
  return pins == 0 ? ""
                   : paragraph("Berth:   ", "no longer enforces, and has left its pins on " +
                                                count_of(pins, "container"));
}

std::string dry_run_lines(const v1::Node& node) {
  std::vector<Row> rows = {{"DRY RUN", "WOULD GET"}};
  for (const v1::Pod& pod : node.pods()) {
    for (const v1::Container& container : pod.containers()) {
      if (!container.decision().cpus().empty())
        rows.push_back({subject(pod.namespace_(), pod.name(), container.name()),
                        container.decision().explanation()});
    }
  }
  return node.enforcement().mode() == "dry-run" && rows.size() > 1 ? '\n' + table(rows) : "";
}

std::string source_lines(const v1::Node& node) {
  std::vector<std::string> up;
  std::string down;
  for (const v1::Source& source : node.sources()) {
    const std::string age = source.has_age_seconds() && source.age_seconds() >= 1
                                ? fmt::format(" ({:.0f}s old)", source.age_seconds())
                                : "";
    if (source.up()) {
      up.push_back(source.name() + age);
    } else {
      down += paragraph("Down:    ", fmt::format("{}{}: {}", source.name(), age, source.error()));
    }
  }
  return paragraph("Sources: ", join(up)) + down;
}

std::string container_lines(const v1::Node& node) {
  std::vector<Row> rows = {{"CONTAINER", "CPUS", "MEMORY@NUMA", "DEVICES@NUMA"}};
  std::size_t idle = 0;
  for (const v1::Pod& pod : node.pods()) {
    const bool unusual = pod.state() == "finished" || pod.state() == "unconfirmed";
    const std::string note = unusual ? " (" + pod.state() + ')' : "";
    if (!pod.cpus().empty() || !pod.memory().empty()) {
      rows.push_back({subject(pod.namespace_(), pod.name()) + note, or_dash(pod.cpus()),
                      or_dash(memory_phrase(pod.memory())), "-"});
    }
    for (const v1::Container& container : pod.containers()) {
      if (container.origin().empty()) {
        idle += pod.state() == "finished" ? 0 : 1;
        continue;
      }
      rows.push_back({subject(pod.namespace_(), pod.name(), container.name()) + note,
                      or_dash(container.cpus()), or_dash(memory_phrase(container.memory())),
                      or_dash(devices_phrase(container))});
    }
  }
  std::string out = rows.size() > 1 ? table(rows) : "";
  if (idle > 0)
    out += fmt::format("{} with no CPUs, memory or devices of {} own.\n",
                       count_of(idle, "container"), idle == 1 ? "its" : "their");
  return node.pods().empty() ? "No pods.\n" : out;
}

std::string usage_lines(const v1::Node& node) {
  if (node.usage().empty()) return {};
  const auto percent = [](bool known, double ratio) {
    return known ? fmt::format("{:.0f}%", ratio * 100) : "-";
  };
  std::vector<Row> rows = {
      {"CONTAINER", "RESIDENT@NUMA", "FAR FROM DEVICES", "THROTTLED", "CPU PRESSURE"}};
  for (const v1::ContainerUsage& usage : node.usage()) {
    const double periods = std::max(1.0, static_cast<double>(usage.cpu_periods()));
    rows.push_back({subject(usage.namespace_(), usage.pod(), usage.container()),
                    or_dash(memory_phrase(usage.resident())),
                    percent(usage.has_far_from_devices_ratio(), usage.far_from_devices_ratio()),
                    percent(usage.has_cpu_periods(),
                            static_cast<double>(usage.cpu_throttled_periods()) / periods),
                    percent(usage.has_cpu_pressure_ratio(), usage.cpu_pressure_ratio())});
  }
  return '\n' + table(rows);
}

}  // namespace

std::string status(const v1::Node& node, bool colour) {
  std::string out =
      paragraph("Node:    ", join({node.name(), machine_phrase(node.topology())}, ": "));
  out += kubelet_lines(node) + enforcement_lines(node.enforcement()) + leftover_lines(node) +
         source_lines(node) + numa_nodes(node);
  if (!node.kubelet().known()) return out;
  return out + '\n' + container_lines(node) + dry_run_lines(node) + usage_lines(node) + '\n' +
         findings(node, colour);
}

}  // namespace berth::render
