#include "providers/cgroup/cpusets.h"

#include "base/os/files.h"
#include "base/status.h"

namespace berth {
namespace {

// Tells whether the value has changed. No running container has an empty set: that is a cgroup on
// its way in or out.
template <typename Set>
bool refresh(const std::string& file, std::optional<Set>& value) {
  auto set = read_id_set<Set>(file);
  if (set && set->empty()) set.reset();
  return std::exchange(value, set) != set;
}

}  // namespace

CpusetProvider::Place CpusetProvider::locate(const CgroupTree& tree, std::string path) {
  if (path.empty() || tree.is_unpopulated(path)) return {};
  auto [cpus_file, mems_file] = tree.cpuset_files(path);
  return {.cgroup = {.path = std::move(path)},
          .cpus_file = std::move(cpus_file),
          .mems_file = std::move(mems_file)};
}

absl::StatusOr<std::shared_ptr<const KernelReading>> CpusetProvider::read(
    const std::vector<CpusetTarget>& targets, bool is_partial) {
  ASSIGN_OR_RETURN(const CgroupTree tree, CgroupTree::find(root_));
  std::optional<std::map<std::string, std::string>> searched;
  const auto path_of = [&](const CpusetTarget& target) {
    if (!target.cgroup.empty() && is_directory(tree.directory("cpuset", target.cgroup)))
      return std::string(target.cgroup);
    if (!searched) searched = tree.search();
    return (*searched)[std::string(target.container_id)];
  };

  // Two things are done only every few reads: searching for a cgroup that may never appear, as
  // under Kata, and reading the memory nodes of containers that were assigned none, which no check
  // needs.
  constexpr int kReadsBetweenThoroughOnes = 4;
  ++reads_;
  const bool thorough = !is_partial && ++whole_reads_ % kReadsBetweenThoroughOnes == 0;
  bool changed = false;
  for (const CpusetTarget& target : targets) {
    auto known = places_.find(target.container_id);
    if (known == places_.end() || (known->second.cgroup.path.empty() && thorough)) {
      known =
          places_.insert_or_assign(std::string(target.container_id), locate(tree, path_of(target)))
              .first;
      changed = true;
    }
    Place& place = known->second;
    place.last_read = reads_;
    if (place.cgroup.path.empty() || (is_partial && place.cgroup.cpus)) continue;
    const bool moved = refresh(place.cpus_file, place.cgroup.cpus);
    changed |= moved;
    if (moved || thorough || target.has_own_memory)
      changed |= refresh(place.mems_file, place.cgroup.mems);
  }
  changed |= std::erase_if(places_,
                           [&](const auto& entry) { return entry.second.last_read != reads_; }) > 0;

  if (!kubepods_.cgroup.cpus && (thorough || !reading_)) {
    std::string path = tree.find_kubepods();
    kubepods_ = {.cgroup = {.path = path}, .cpus_file = tree.cpuset_files(path).first};
  }
  if (!kubepods_.cgroup.path.empty())
    changed |= refresh(kubepods_.cpus_file, kubepods_.cgroup.cpus);

  if (changed || !reading_) {
    KernelReading reading{.kubepods = kubepods_.cgroup.cpus ? kubepods_.cgroup : Cgroup()};
    for (const auto& [id, place] : places_) {
      if (!place.cgroup.path.empty())
        reading.cgroups.emplace_hint(reading.cgroups.end(), id, place.cgroup);
    }
    reading_ = std::make_shared<const KernelReading>(std::move(reading));
  }
  // One container may vanish mid-read, but if none has a cgroup, this is the wrong tree.
  if (reading_->cgroups.empty() && targets.size() > 1) {
    return absl::NotFoundError(tree.directory("cpuset", "") +
                               ": holds no container's cgroup; is it the host's?");
  }
  return reading_;
}

}  // namespace berth
