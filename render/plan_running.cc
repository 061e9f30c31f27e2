#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "render/layout.h"
#include "render/phrases.h"
#include "render/text.h"

namespace berth::render {
namespace {

std::string place_phrase(const v1::ContainerPreview::Place& place) {
  if (place.cpus().empty()) return "pool " + place.pool();
  return join({place.cpus(),
               place.memory_nodes().empty() ? "" : "memory@" + node_list(place.memory_nodes())});
}

std::string change_phrase(const v1::ContainerPreview& container) {
  if (container.reasons().empty()) return container.change();
  return (container.change() == "worse" ? "WORSE: " : "better: ") +
         join({container.reasons().begin(), container.reasons().end()}, "; ");
}

std::string cpus_phrase(const std::string& list) {
  return list.empty() ? "-" : fmt::format("{} ({})", list, cpus_in(list).size());
}

}  // namespace

std::string running_plan(const v1::PlanRunningResponse& plan, bool colour) {
  std::string out =
      paragraph("Policy: ", plan.policy() + (plan.approximate() ? "; approximate" : ""));
  for (const std::string& note : plan.notes()) out += paragraph("  note: ", note);

  std::vector<Row> rows = {{"CONTAINER", "NOW", "WOULD BE", "CHANGE"}};
  for (const v1::ContainerPreview& container : plan.containers())
    rows.push_back({subject(container.namespace_(), container.pod(), container.container()),
                    place_phrase(container.now()), place_phrase(container.would_be()),
                    change_phrase(container)});
  out += '\n' + (rows.size() > 1 ? table(rows) : "No containers.\n");

  rows = {{"POOL", "CONTAINERS", "CPUS NOW", "WOULD BE", "CHANGE"}};
  for (const v1::PoolPreview& pool : plan.pools())
    rows.push_back({pool.name(), std::to_string(pool.containers()), cpus_phrase(pool.cpus_now()),
                    cpus_phrase(pool.cpus()), pool.shrinks() ? "SHRINKS" : "-"});
  if (rows.size() > 1) out += '\n' + table(rows);

  const auto count = [&](const char* change) {
    return std::ranges::count(plan.containers(), change, &v1::ContainerPreview::change);
  };
  return out +
         fmt::format("\n{} better, {} worse, {} the same. On the node as it would be:\n",
                     count("better"), count("worse"), count("same")) +
         finding_lines(plan.findings(), colour);
}

}  // namespace berth::render
