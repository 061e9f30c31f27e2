#include "agent/plan/manifest/limit_range.h"

#include <fmt/format.h>

#include "agent/plan/manifest/resource_lists.h"
#include "base/text.h"

namespace berth {
namespace {

// A container's own limit comes before a default request, as in the API server.
void fill_in_container_defaults(const Fields& entry, PodSpec& pod) {
  // Each default falls back on the next.
  Resources limits = read_amounts(entry.at("default"));
  limits.merge(read_amounts(entry.at("max")));
  Resources requests = read_amounts(entry.at("defaultRequest"));
  requests.merge(Resources(limits));
  requests.merge(read_amounts(entry.at("min")));
  for (ContainerSpec& container : pod.containers) {
    container.requests.merge(Resources(container.limits));
    container.requests.merge(Resources(requests));
    container.limits.merge(Resources(limits));
  }
}

// Empty if the amounts are within the entry's bounds.
std::string out_of_bounds(const Fields& entry, const Resources& requests, const Resources& limits) {
  for (const auto& [name, least] : read_amounts(entry.at("min"))) {
    if (amount_of(requests, name) < least)
      return fmt::format("requests less {} than the min of {}", name, least.str());
  }
  for (const auto& [name, most] : read_amounts(entry.at("max"))) {
    if (amount_of(limits, name) > most || amount_of(requests, name) > most)
      return fmt::format("has more {} than the max of {}", name, most.str());
  }
  for (const auto& [name, limit] : limits) {
    if (amount_of(requests, name) > limit)
      return fmt::format("requests more {} than the default limit of {}", name, limit.str());
  }
  return "";
}

}  // namespace

void apply_limit_range(const Object& range, const Fields& spec, PodSpec& pod) {
  const auto refuse = [&](std::string_view who, const std::string& why) {
    if (!why.empty()) spec.complain(fmt::format("{} {} in {}", who, why, range.title()));
  };
  const std::vector<Fields> entries = range.fields.at("spec").items("limits");
  for (const Fields& entry : entries) {
    if (entry.text("type") != "Container") continue;
    fill_in_container_defaults(entry, pod);
    for (const ContainerSpec& container : pod.containers)
      refuse("container " + excerpt(container.name),
             out_of_bounds(entry, container.requests, container.limits));
  }
  for (const Fields& entry : entries) {
    if (entry.text("type") == "Pod")
      refuse("the pod", out_of_bounds(entry, pod.container_requests(), {}));
  }
}

}  // namespace berth
