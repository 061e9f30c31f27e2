#include "providers/cgroup/cpusets.h"

#include "model/status.h"
#include "providers/os/files.h"

namespace berth {
namespace {

// No running container has an empty set: that is a cgroup on its way in or out.
template <typename Set>
std::optional<Set> read_effective(const CgroupTree& tree, const std::string& directory,
                                  const std::string& what) {
  auto set = read_id_set<Set>(
      directory + (tree.is_v1() ? "/cpuset.effective_" + what : "/cpuset." + what + ".effective"));
  if (!set && tree.is_v1()) set = read_id_set<Set>(directory + "/cpuset." + what);
  return set && !set->empty() ? set : std::nullopt;
}

}  // namespace

absl::StatusOr<KernelReading> CpusetProvider::read(
    const std::map<std::string, std::string>& containers) {
  ASSIGN_OR_RETURN(const CgroupTree tree, CgroupTree::find(root_));
  std::optional<std::map<std::string, std::string>> searched;
  const auto locate = [&](const std::string& id, const std::string& given) {
    Place place{.path = given};
    if (given.empty() || !is_directory(tree.directory("cpuset", given))) {
      if (!searched) searched = tree.search();
      place.path = (*searched)[id];
    }
    const std::string child = tree.directory("cpuset", place.path) + kCrunChild;
    place.has_crun_child = read_effective<CpuSet>(tree, child, "cpus").has_value();
    return place;
  };

  // Searching is slow, and some containers never have a cgroup of their own, as under Kata.
  constexpr int kReadsBetweenSearches = 4;
  const bool search_again = ++reads_ % kReadsBetweenSearches == 0;
  KernelReading reading;
  std::map<std::string, Place> places;
  for (const auto& [id, given] : containers) {
    const auto known = places_.find(id);
    const bool reuse = known != places_.end() && !(known->second.path.empty() && search_again);
    const Place& place = places[id] = reuse ? known->second : locate(id, given);
    if (place.path.empty()) continue;
    const std::string directory =
        tree.directory("cpuset", place.path) + (place.has_crun_child ? kCrunChild : "");
    reading.cgroups[id] = {.path = place.path,
                           .cpus = read_effective<CpuSet>(tree, directory, "cpus"),
                           .mems = read_effective<NodeSet>(tree, directory, "mems")};
  }
  places_ = std::move(places);
  // One container may vanish mid-read, but if none has a cgroup we are looking at the wrong tree.
  if (reading.cgroups.empty() && containers.size() > 1) {
    return absl::NotFoundError(tree.directory("cpuset", "") +
                               ": holds no container's cgroup; is it the host's?");
  }
  return reading;
}

}  // namespace berth
