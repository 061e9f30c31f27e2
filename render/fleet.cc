#include "render/fleet.h"

#include <fmt/format.h>

#include "base/text.h"
#include "base/units.h"
#include "render/json_value.h"
#include "render/layout.h"
#include "render/phrases.h"
#include "render/text.h"

namespace berth::render {
namespace {

std::string some_nodes(const google::protobuf::RepeatedPtrField<std::string>& nodes) {
  return name_some({nodes.begin(), nodes.end()});
}

std::string largest_request_phrase(const v1::FleetStatus::Row& row) {
  const auto& amounts = row.largest_aligned_request();
  return or_dash(join({amounts.count("cpu") > 0 ? count_of(amounts.at("cpu"), "CPU") : "",
                       amounts.count("memory") > 0 ? format_bytes(amounts.at("memory")) : ""}));
}

std::string replicas_line(const v1::FleetPlan::Workload& workload) {
  if (workload.replicas() == 1) return "";
  const std::string more = workload.could_take_not_judged() == 0
                               ? ""
                               : fmt::format(", and {} more on nodes that are not judged",
                                             workload.could_take_not_judged());
  return paragraph("  ",
                   workload.could_take() == workload.replicas()
                       ? fmt::format("The fleet could take all {} replicas.", workload.replicas())
                       : fmt::format("The fleet could take {} of the {} replicas{}.",
                                     workload.could_take(), workload.replicas(), more));
}

std::string workload_lines(const v1::FleetPlan::Workload& workload, std::uint32_t asked_nodes) {
  const std::string others =
      workload.replicas() > 1 ? fmt::format(" and {} more", workload.replicas() - 1) : "";
  std::string out = paragraph("", fmt::format("{}{}: {} of {} fit{}{}",
                                              subject(workload.namespace_(), workload.pod()),
                                              others, workload.fitting_nodes_size(), asked_nodes,
                                              workload.fitting_nodes().empty() ? "." : ": ",
                                              some_nodes(workload.fitting_nodes()))) +
                    replicas_line(workload);
  for (const auto* groups : {&workload.not_judged(), &workload.refused()}) {
    for (const v1::FleetPlan::Group& group : *groups)
      out += paragraph(fmt::format("  {} ", group.nodes_size()),
                       group.cause() + ": " + some_nodes(group.nodes()));
  }
  return out;
}

}  // namespace

std::string unreachable_nodes(
    const google::protobuf::RepeatedPtrField<v1::UnreachableNode>& nodes) {
  if (nodes.empty()) return "";
  std::map<std::string_view, std::vector<std::string>> by_error;
  for (const v1::UnreachableNode& node : nodes) by_error[node.error()].push_back(node.node());
  std::string out = fmt::format("{} did not answer:\n", nodes.size());
  for (const auto& [error, names] : by_error)
    out += paragraph("  ", fmt::format("{}: {}", join(names), error));
  return out;
}

std::string fleet_status(const v1::FleetStatus& status) {
  std::vector<Row> rows = {
      {"NODE", "FREE CPUS", "LARGEST ALIGNED", "FREE GPUS", "STRANDED", "DIFFERS FROM ITS KIND"}};
  for (const v1::FleetStatus::Row& row : status.nodes()) {
    std::vector<std::string> differences;
    for (const v1::FleetStatus::Difference& one : row.differences())
      differences.push_back(fmt::format("{}: {}, not {}", one.trait(), one.value(), one.usual()));
    rows.push_back({row.node(), row.has_free_cpus() ? std::to_string(row.free_cpus()) : "-",
                    largest_request_phrase(row),
                    row.gpus() > 0 ? fmt::format("{} of {}", row.free_gpus(), row.gpus()) : "-",
                    row.gpus() > 0 ? std::to_string(row.stranded_gpus()) : "-",
                    join(differences, "; ")});
  }
  return (status.nodes().empty() ? "" : table(rows)) + unreachable_nodes(status.unreachable());
}

std::string fleet_check(const v1::FleetCheck& check, bool colour) {
  google::protobuf::RepeatedPtrField<v1::Finding> findings;
  std::vector<std::string> places;
  for (const v1::FleetCheck::NodeFinding& entry : check.findings()) {
    *findings.Add() = entry.finding();
    const auto age =
        std::chrono::duration_cast<Duration>(std::chrono::duration<double>(entry.age_seconds()));
    places.push_back((entry.finding().pod().empty() ? " " : " on ") + entry.node() +
                     (entry.has_age_seconds() ? ", for " + format_age(age) : ""));
  }
  std::string out = check.checked_nodes() > 0 ? finding_lines(findings, colour, places) : "";
  for (const v1::FleetCheck::Unknown& unknown : check.unknown_checks())
    out +=
        paragraph("Unknown: ", fmt::format("{} (no reading of {}) on {}",
                                           join({unknown.kinds().begin(), unknown.kinds().end()}),
                                           unknown.source(), some_nodes(unknown.nodes())));
  return out +
         fmt::format("Checked {} of {}.\n", check.checked_nodes(),
                     count_of(check.checked_nodes() + check.unreachable_size(), "node")) +
         unreachable_nodes(check.unreachable());
}

std::string fleet_check_json(const v1::FleetCheck& check) {
  Json document = object_of(check);
  for (Json& entry : document["findings"]) {
    const Json finding = entry["finding"];
    entry.erase("finding");
    entry.update(finding);
  }
  return print(document, 2);
}

std::string fleet_plan(const v1::FleetPlan& plan) {
  std::string out;
  for (const v1::FleetPlan::Workload& workload : plan.workloads())
    out += workload_lines(workload, plan.asked_nodes());
  if (plan.workloads_size() > 1)
    out += paragraph(
        "",
        fmt::format(
            "Each workload is counted as if it came alone. {} would take them all together{}{}",
            count_of(plan.nodes_fitting_all_size(), "node"),
            plan.nodes_fitting_all().empty() ? "." : ": ", some_nodes(plan.nodes_fitting_all())));
  for (const std::string& note : plan.notes()) out += paragraph("Note: ", note);
  return out + unreachable_nodes(plan.unreachable());
}

std::string node_plan_json(const std::string& node, const v1::PlanResponse& plan) {
  Json entry = {{"node", node}};
  entry.update(object_of(plan, {"policy", "approximate", "notes"}));
  entry["pods"] = planned_pods_json(plan);
  return std::string(trim(print(entry, -1)));
}

// As values, the plans of thousands of nodes would take ten times the memory of their text.
std::string fleet_plan_json(const v1::FleetPlan& plan,
                            const std::map<std::string, std::string>& nodes) {
  std::string out = "{\n  \"nodes\": [";
  for (const auto& [name, line] : nodes)
    out += fmt::format("{}\n    {}", out.ends_with('[') ? "" : ",", line);
  out += "\n  ],";
  return out.append(print(object_of(plan), 2), 1);
}

}  // namespace berth::render
