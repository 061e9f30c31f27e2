#include "qrm/closest/asks.h"

#include <fmt/format.h>

#include <algorithm>

#include "qrm/phrases.h"

namespace berth::qrm {
namespace {

std::uint64_t per_nic(const Machine& machine, const DeviceCounts& devices, std::uint64_t megabits) {
  std::uint64_t nics = 0;
  for (const auto& [resource, number] : devices)
    nics += machine.resource(resource).kind == DeviceKind::kNic ? number : 0;
  return nics == 0 ? 0 : (megabits + nics - 1) / nics;
}

// Whether the groups apply to this container. A pod's groups are not meant for its sidecars, which
// have none of the groups' devices, or too few CPUs.
bool concerns(const std::vector<Group>& groups, const GroupRequest& whole) {
  bool names_devices = false;
  std::uint64_t cpus = 0;
  for (const Group& group : groups) {
    cpus += group.cpus;
    for (const auto& [resource, number] : group.devices) {
      if (whole.devices.contains(resource)) return true;
      names_devices = true;
    }
  }
  return !names_devices && cpus <= static_cast<std::uint64_t>(whole.cpus);
}

MaybeRefusal carve(const Machine& machine, const Group& group, const GroupRequest& whole,
                   GroupRequest& rest, GroupRequest& part) {
  const auto too_much = [&](std::string_view resource, std::uint64_t has) {
    return Refusal(kInvalidRequest, fmt::format("has {}, and its groups add up to more",
                                                amount_phrase(machine, resource, has)));
  };
  if (group.cpus > static_cast<std::uint64_t>(rest.cpus)) return too_much(kCpuResource, whole.cpus);
  part = {.name = group.name,
          .cpus = static_cast<int>(group.cpus),
          .devices = group.devices,
          .align = std::max(
              whole.align,
              group.align.value_or(whole.align == Align::kNone ? Align::kNuma : whole.align)),
          .megabits_per_nic = group.nic_megabits > 0
                                  ? per_nic(machine, group.devices, group.nic_megabits)
                                  : whole.megabits_per_nic};
  rest.cpus -= part.cpus;
  for (const auto& [resource, number] : group.devices) {
    if (number > rest.devices[resource])
      return too_much(resource, whole.devices.contains(resource) ? whole.devices.at(resource) : 0);
    rest.devices[resource] -= number;
    if (rest.devices[resource] == 0) rest.devices.erase(resource);
  }
  for (const auto& [type, bytes] : whole.memory)
    rest.memory[type] -= part.memory[type] = bytes / std::max(1, whole.cpus) * part.cpus;
  return std::nullopt;
}

}  // namespace

MaybeRefusal make_asks(const ContainerSpec& container, const Treatment& treatment, int cpus,
                       const MemoryAmounts& memory, Admission& admission,
                       std::vector<GroupRequest>& asks) {
  const Machine& machine = admission.machine;
  const bool main = container.role == Role::kApp && container.request(kCpuResource) >= Quantity(1);
  GroupRequest whole{.cpus = cpus,
                     .memory = memory,
                     .align = treatment.align,
                     .whole_nodes = treatment.whole_nodes && cpus > 0 && main};
  for (const std::string& resource : container.resources()) {
    if (machine.resources.contains(resource))
      whole.devices[resource] = container.request(resource).rounded_up();
  }
  whole.megabits_per_nic = per_nic(machine, whole.devices, treatment.nic_megabits);
  GroupRequest rest = whole;
  if (!concerns(treatment.groups, whole)) {
    admission.notes.push_back(fmt::format(
        "The groups do not apply to {}, which lacks their devices or CPUs.", container.name));
  } else if (whole.whole_nodes && !treatment.groups.empty()) {
    return Refusal(kInvalidRequest, "cannot have both groups and whole NUMA nodes");
  } else {
    for (const Group& group : treatment.groups) {
      if (MaybeRefusal refusal = carve(machine, group, whole, rest, asks.emplace_back()))
        return refusal;
    }
    std::ranges::stable_sort(asks, std::greater(), [](const GroupRequest& ask) {
      return std::tuple(ask.align, ask.devices.size(), ask.cpus);
    });
  }
  if (rest.cpus > 0 || !rest.devices.empty()) {
    asks.push_back(std::move(rest));
  } else if (!asks.empty()) {
    for (const auto& [type, bytes] : rest.memory)
      asks.front().memory[type] += bytes;  // The remainder from rounding.
  }
  return std::nullopt;
}

}  // namespace berth::qrm
