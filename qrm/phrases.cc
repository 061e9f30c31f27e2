#include "qrm/phrases.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"

namespace berth::qrm {
namespace {

// Empty if the resource has to be called by its name.
std::string noun_for(const Machine& machine, std::string_view resource) {
  if (resource == kCpuResource) return "CPU";
  const DeviceKind kind = machine.resource(resource).kind;
  const auto alike = std::ranges::count_if(
      machine.resources, [&](const auto& entry) { return entry.second.kind == kind; });
  if (alike != 1 || (kind != DeviceKind::kGpu && kind != DeviceKind::kNic)) return "";
  return kind == DeviceKind::kGpu ? "GPU" : "NIC";
}

// Never rounds what is too little up to what is needed.
std::string free_phrase(const Machine& machine, const Need& need, std::uint64_t free) {
  if (!is_memory_resource(need.resource) || free == 0)
    return amount_phrase(machine, need.resource, free);
  const bool alike = free != need.amount && format_bytes(free) == format_bytes(need.amount);
  return fmt::format("{} of {}", alike ? fmt::format("{}Mi", free / kMiB) : format_bytes(free),
                     need.resource);
}

}  // namespace

std::string amount_phrase(const Machine& machine, std::string_view resource, std::uint64_t amount) {
  const std::string noun = noun_for(machine, resource);
  if (amount == 0) return fmt::format("no {}", noun.empty() ? resource : noun);
  if (is_memory_resource(resource)) {
    const std::string exact = Quantity(amount).str();
    return fmt::format("{} of {}",
                       exact.size() <= 7 && exact.ends_with('i') ? exact : format_bytes(amount),
                       resource);
  }
  return noun.empty() ? fmt::format("{} {}", amount, resource) : count_of(amount, noun);
}

std::string quantity_phrase(const Machine& machine, std::string_view resource, Quantity amount) {
  if (resource == kStorageResource)
    return fmt::format("{} of {}", format_bytes(amount.rounded_up()), resource);
  return amount.is_whole() || resource != kCpuResource
             ? amount_phrase(machine, resource, amount.rounded_up())
             : amount.str() + " of CPU";
}

std::string list_phrase(const std::vector<std::string>& parts) {
  if (parts.size() < 2) return parts.empty() ? "" : parts[0];
  return fmt::format("{} and {}", fmt::join(parts.begin(), parts.end() - 1, ", "), parts.back());
}

std::string needs_phrase(const Machine& machine, const std::vector<Need>& needs) {
  std::vector<std::string> parts;
  parts.reserve(needs.size());
  for (const Need& need : needs)
    parts.push_back(amount_phrase(machine, need.resource, need.amount));
  return list_phrase(parts);
}

std::vector<Place> node_places(const Machine& machine, Mask nodes, const std::vector<Need>& needs) {
  std::vector<Place> places;
  for (const int node : Bits{nodes}) {
    Place& place =
        places.emplace_back(Place{.name = fmt::format("NUMA node {}", machine.nodes[node].id)});
    for (const Need& need : needs) place.free.push_back(need.supply(bit(node)));
  }
  return places;
}

std::string shortage_phrase(const Machine& machine, const std::vector<Need>& needs,
                            std::string_view where, const std::vector<Place>& places) {
  std::vector<std::size_t> shown;
  std::vector<Need> binding;
  for (std::size_t i = 0; i < needs.size(); ++i) {
    const bool short_somewhere = std::ranges::any_of(
        places, [&](const Place& place) { return place.free[i] < needs[i].amount; });
    if (!short_somewhere) continue;
    shown.push_back(i);
    binding.push_back(needs[i]);
  }
  std::vector<std::string> clauses;
  for (const Place& place : places) {
    std::vector<std::string> enough;
    std::vector<std::string> too_little;
    for (const std::size_t i : shown)
      (place.free[i] < needs[i].amount ? too_little : enough)
          .push_back(free_phrase(machine, needs[i], place.free[i]));
    std::string clause = place.name + " has " + list_phrase(enough.empty() ? too_little : enough);
    if (clauses.empty()) clause += " free";
    if (!enough.empty() && !too_little.empty()) clause += " but " + list_phrase(too_little);
    clauses.push_back(std::move(clause));
  }
  if (shown.empty()) return fmt::format("needs {} {}", needs_phrase(machine, needs), where);
  return fmt::format("needs {} {}: {}", needs_phrase(machine, binding), where,
                     fmt::join(clauses, ", "));
}

std::string total_shortage_phrase(const Machine& machine, const std::vector<Need>& needs,
                                  Mask nodes) {
  for (const Need& need : needs) {
    if (need.supply(nodes) >= need.amount) continue;
    return fmt::format("needs {}, and the machine has {} free",
                       amount_phrase(machine, need.resource, need.amount),
                       free_phrase(machine, need, need.supply(nodes)));
  }
  return "";
}

std::string allocation_phrase(const Machine& machine, const Allocation& allocation) {
  std::vector<std::string> parts;
  if (!allocation.cpus.empty()) {
    parts.push_back(name_cpus(allocation.cpus) + " on " +
                    name_nodes(machine.topology->nodes_of(allocation.cpus)));
  } else if (allocation.cpu_class != CpuClass::kDedicated) {
    parts.push_back(allocation.pool.empty() ? "the shared pool" : "pool " + allocation.pool);
  }
  if (!allocation.mems.empty()) parts.push_back("memory on " + name_nodes(allocation.mems));
  std::map<std::string, std::pair<std::uint64_t, NodeSet>> by_resource;
  for (const AllocatedDevice& device : allocation.devices) {
    ++by_resource[device.ref.resource].first;
    by_resource[device.ref.resource].second |= device.ref.nodes;
  }
  for (const auto& [resource, held] : by_resource)
    parts.push_back(amount_phrase(machine, resource, held.first) +
                    (held.second.empty() ? "" : " on " + name_nodes(held.second)));
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace berth::qrm
