#include "agent/reconcile/checks/cpu_holders.h"

#include <algorithm>

#include "base/text.h"

namespace berth {

std::set<std::string> CpuHolder::devices() const {
  std::set<std::string> addresses;
  for (const ContainerView& one : pod->containers) {
    if (container != nullptr && container != &one) continue;
    for (const DeviceRef& device : one.devices) addresses.insert(device.pci_address);
  }
  addresses.erase("");
  return addresses;
}

std::vector<CpuHolder> cpu_holders(const NodeView& view) {
  std::vector<CpuHolder> holders;
  for (const PodView& pod : view.pods) {
    if (!pod.is_active()) continue;
    CpuSet pool = pod.pod_level.cpus;
    for (const ContainerView& container : pod.containers) {
      if (container.cpus.empty()) continue;
      holders.push_back({.pod = &pod, .container = &container, .cpus = container.cpus});
      pool -= container.cpus;
    }
    if (!pool.empty()) holders.push_back({.pod = &pod, .cpus = pool});
  }
  return holders;
}

void HoldersByCpu::add(const CpuHolder& holder) {
  constexpr std::size_t kMostForEachCpu = 8;
  for (const int cpu : holder.cpus) {
    if (cpu >= std::ssize(by_cpu_)) by_cpu_.resize(cpu + 1);
    if (by_cpu_[cpu].size() < kMostForEachCpu)
      by_cpu_[cpu].push_back(holders_.size());
    else
      crowded_.insert(cpu);
  }
  holders_.push_back(&holder);
}

std::vector<const CpuHolder*> HoldersByCpu::of(const CpuSet& cpus) const {
  std::vector<std::size_t> positions;
  for (const int cpu : cpus) {
    if (cpu >= std::ssize(by_cpu_)) break;
    positions.insert(positions.end(), by_cpu_[cpu].begin(), by_cpu_[cpu].end());
  }
  std::ranges::sort(positions);
  positions.erase(std::unique(positions.begin(), positions.end()), positions.end());
  std::vector<const CpuHolder*> found;
  found.reserve(positions.size());
  for (const std::size_t position : positions) found.push_back(holders_[position]);
  return found;
}

std::string name_holders(const std::vector<const CpuHolder*>& holders, bool has_more) {
  constexpr std::size_t kMostNamed = 4;
  std::vector<std::string> names;
  for (std::size_t i = 0; i < std::min(holders.size(), kMostNamed); ++i)
    names.push_back(holders[i]->name());
  if (has_more) return name_some(names) + " and others";
  // name_some() only counts the rest, so they need no names.
  names.resize(holders.size());
  return name_some(names);
}

}  // namespace berth
