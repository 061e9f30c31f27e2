#include "render/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "render/json_value.h"
#include "render/layout.h"
#include "render/phrases.h"

namespace berth::render {
namespace {

// One node for each device; nothing for a device on none.
std::map<std::string, std::vector<std::optional<int>>> device_nodes(
    const v1::ContainerPlan& container) {
  std::map<std::string, std::vector<std::optional<int>>> by_resource;
  for (const v1::PlannedDevice& device : container.devices())
    by_resource[device.resource()].push_back(
        device.numa_nodes().empty() ? std::nullopt : std::optional(device.numa_nodes(0)));
  for (auto& [resource, nodes] : by_resource) std::ranges::sort(nodes);
  return by_resource;
}

std::string devices_of(const v1::ContainerPlan& container) {
  std::vector<std::string> parts;
  for (const auto& [resource, nodes] : device_nodes(container)) {
    std::map<std::optional<int>, int> counts;
    for (const auto& node : nodes) ++counts[node];
    for (const auto& [node, number] : counts)
      parts.push_back(
          fmt::format("{} {}@{}", number, resource, node ? std::to_string(*node) : "?"));
  }
  return join(parts);
}

std::string cpus_of(const v1::ContainerPlan& container) {
  if (!container.cpus().empty()) return container.cpus();
  return container.pool().empty() ? "shared" : "pool " + container.pool();
}

std::string heading(std::string_view label, const v1::PlanResponse& plan) {
  std::string out = paragraph(label, plan.policy() + (plan.approximate() ? "; approximate" : ""));
  for (const std::string& note : plan.notes()) out += paragraph("  note: ", note);
  return out;
}

std::string tally(const v1::PlanResponse& plan) {
  const auto admitted = std::ranges::count_if(plan.pods(), &v1::PodPlan::admitted);
  return fmt::format("{} admitted, {} refused", admitted, plan.pods_size() - admitted);
}

// Replicas are refused for one reason, which is given once.
std::string explanations(const v1::PlanResponse& plan, bool refusals_only) {
  std::string out;
  for (auto pod = plan.pods().begin(); pod != plan.pods().end();) {
    const auto next = std::find_if(pod, plan.pods().end(), [&](const v1::PodPlan& other) {
      return other.explanation() != pod->explanation();
    });
    const std::string more =
        next - pod > 1 ? fmt::format(" and the next {}", count_of(next - pod - 1, "pod")) : "";
    if (!refusals_only || !pod->admitted())
      out += '\n' +
             paragraph("", subject(pod->namespace_(), pod->pod()) + more +
                               (pod->admitted() ? "" : ": " + pod->reason())) +
             paragraph("  ", pod->explanation());
    pod = next;
  }
  return out;
}

// The rows of one pod. The first cell of the first row is left for its name.
struct PodRows {
  std::string name;
  std::vector<Row> rows;
};

// "shop/web-" for "shop/web-12".
std::string_view stem_of(std::string_view name) {
  return name.substr(0, name.find_last_not_of("0123456789") + 1);
}

// Four or more replicas in a row that fare alike take the rows of one.
void add_folded(const std::vector<PodRows>& pods, std::vector<Row>& rows) {
  constexpr std::ptrdiff_t kFewestFolded = 4;
  for (auto pod = pods.begin(); pod != pods.end();) {
    auto next = std::find_if(pod, pods.end(), [&](const PodRows& other) {
      return stem_of(other.name) != stem_of(pod->name) || other.rows != pod->rows;
    });
    if (next - pod < kFewestFolded) next = pod + 1;
    const std::size_t first = rows.size();
    rows.insert(rows.end(), pod->rows.begin(), pod->rows.end());
    rows[first][0] =
        pod->name + (next - pod > 1 ? fmt::format(" and {} more", next - pod - 1) : "");
    pod = next;
  }
}

std::string single(const v1::PlanResponse& plan) {
  std::vector<PodRows> pods;
  for (const v1::PodPlan& pod : plan.pods()) {
    std::vector<Row>& own = pods.emplace_back(PodRows{subject(pod.namespace_(), pod.pod())}).rows;
    for (const v1::ContainerPlan& container : pod.containers()) {
      own.push_back(
          {"", own.empty() ? "admitted" : "", container.name(), cpus_of(container),
           container.memory_nodes().empty() ? "-" : '@' + node_list(container.memory_nodes()),
           or_dash(devices_of(container))});
    }
    if (own.empty()) own.push_back({"", "refused"});
  }
  std::vector<Row> rows = {{"POD", "RESULT", "CONTAINER", "CPUS", "MEMORY@NUMA", "DEVICES"}};
  add_folded(pods, rows);
  std::vector<std::string> pools;
  for (const auto& [name, cpus] : plan.pools()) pools.push_back(fmt::format("{} {}", name, cpus));
  std::ranges::sort(pools);
  return heading("Policy: ", plan) + '\n' + table(rows) + explanations(plan, false) + '\n' +
         paragraph("Pools afterwards: ", join(pools, "; ")) + tally(plan) + '\n';
}

std::string cell(const v1::PodPlan& pod) {
  if (!pod.admitted()) return pod.reason();
  std::vector<std::string> containers;
  for (const v1::ContainerPlan& container : pod.containers()) {
    std::vector<std::string> parts = {(pod.containers_size() > 1 ? container.name() + ": " : "") +
                                      cpus_of(container)};
    if (!container.memory_nodes().empty())
      parts.push_back("memory@" + node_list(container.memory_nodes()));
    if (!container.devices().empty()) parts.push_back(devices_of(container));
    containers.push_back(join(parts));
  }
  return join(containers, "; ");
}

std::string side_by_side(const v1::PlanResponse& a, const v1::PlanResponse& b) {
  std::vector<Row> rows = {{"POD", "A", "B"}};
  std::vector<PodRows> pods(std::min(a.pods_size(), b.pods_size()));
  for (int i = 0; i < std::ssize(pods); ++i)
    pods[i] = {subject(a.pods(i).namespace_(), a.pods(i).pod()),
               {{"", cell(a.pods(i)), cell(b.pods(i))}}};
  add_folded(pods, rows);
  rows.push_back({"", tally(a), tally(b)});
  std::string out = heading("A: ", a) + heading("B: ", b) + '\n' + table(rows);
  for (const auto& [name, plan] : {std::pair("A", &a), {"B", &b}}) {
    if (const std::string why = explanations(*plan, true); !why.empty())
      out += fmt::format("\nRefused by {}:\n{}", name, why);
  }
  return out;
}

// `pods` is as short as a test's table of expected results; `details` has the rest.
Json to_json(const v1::PlanResponse& plan) {
  Json document = object_of(plan);
  document["details"] = std::exchange(document["pods"], planned_pods_json(plan));
  return document;
}

}  // namespace

Json planned_pods_json(const v1::PlanResponse& plan) {
  Json pods = Json::array();
  for (const v1::PodPlan& pod : plan.pods()) {
    Json entry = {{"pod", pod.pod()}, {"admitted", pod.admitted()}};
    if (!pod.admitted()) entry["reason"] = pod.reason();
    for (const v1::ContainerPlan& container : pod.containers()) {
      Json devices = Json::object();
      for (const auto& [resource, nodes] : device_nodes(container)) {
        for (const auto& node : nodes) devices[resource].push_back(node ? Json(*node) : Json());
      }
      entry["containers"].push_back({{"name", container.name()},
                                     {"cpus", container.cpus()},
                                     {"memory_nodes", std::vector(container.memory_nodes().begin(),
                                                                  container.memory_nodes().end())},
                                     {"device_nodes", devices}});
    }
    entry["explanation"] = pod.explanation();
    pods.push_back(std::move(entry));
  }
  return pods;
}

std::string plan_text(const std::vector<v1::PlanResponse>& plans) {
  return plans.size() == 1 ? single(plans[0]) : side_by_side(plans[0], plans[1]);
}

std::string plan_json(const std::vector<v1::PlanResponse>& plans) {
  Json document = to_json(plans[0]);
  if (plans.size() > 1) document["compared_with"] = to_json(plans[1]);
  return print(document, 2);
}

}  // namespace berth::render
