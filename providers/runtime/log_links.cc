#include "providers/runtime/log_links.h"

#include <sys/stat.h>

#include <algorithm>

#include "base/os/files.h"
#include "base/status.h"

namespace berth {
namespace {

// The link's own time stands in for the time at which the container was created.
std::optional<LogLink> read_log_link(const std::string& folder, const std::string& name) {
  const std::string path = folder + '/' + name;
  std::optional<LogLink> link = parse_log_link(name, read_link(path));
  struct stat file{};
  if (!link || ::lstat(path.c_str(), &file) != 0) return std::nullopt;
  link->container.created_ns = (file.st_mtim.tv_sec * 1'000'000'000) + file.st_mtim.tv_nsec;
  return link;
}

}  // namespace

// POD_NAMESPACE_CONTAINER-ID.log leads to /var/log/pods/NAMESPACE_POD_UID/CONTAINER/ATTEMPT.log.
// All but the id comes from the target, since the kubelet cuts the link's name at 255 bytes.
std::optional<LogLink> parse_log_link(const std::string& name, const std::string& target) {
  constexpr std::string_view kSuffix = ".log";
  const std::string container_folder = parent_of(target);
  const std::string pod_folder = printable(base_name(parent_of(container_folder)));
  const std::vector<std::string_view> pod = split(pod_folder, '_');
  if (!name.ends_with(kSuffix) || pod.size() != 3) return std::nullopt;
  const std::string stem = name.substr(0, name.size() - kSuffix.size());
  return LogLink{.pod = {.namespace_name = std::string(pod[0]),
                         .name = std::string(pod[1]),
                         .uid = std::string(pod[2])},
                 .container = {.id = printable(stem.substr(stem.rfind('-') + 1)),
                               .name = printable(base_name(container_folder))}};
}

RuntimeReading LogLinkProvider::to_reading() const {
  // By the pod's UID, then by the container's name.
  std::map<std::string, std::map<std::string, const LogLink*>> latest;
  const auto rank = [](const LogLink& one) {
    return std::pair(one.container.state == ContainerState::kRunning, one.container.created_ns);
  };
  for (const auto& [name, link] : links_) {
    if (!link) continue;
    const LogLink*& best = latest[link->pod.uid][link->container.name];
    if (best == nullptr || rank(*link) > rank(*best)) best = &*link;
  }
  RuntimeReading reading{.is_from_log_links = true};
  for (const auto& [uid, containers] : latest) {
    RuntimePod& pod = reading.pods.emplace_back(
        RuntimePod{.ref = containers.begin()->second->pod, .sandbox_id = uid});
    for (const auto& [name, link] : containers) {
      pod.containers.push_back(link->container);
      pod.created_ns = std::max(pod.created_ns, link->container.created_ns);
      // The annotation that asks CRI-O for shared CPUs is unknown here, so any container may have
      // it.
      if (link->container.cgroup.find("crio-") != std::string::npos)
        pod.annotation_facts.with_shared_cpus.insert(name);
    }
  }
  return reading;
}

absl::StatusOr<std::shared_ptr<const RuntimeReading>> LogLinkProvider::read() {
  constexpr std::size_t kMostLinks = 100'000;
  ASSIGN_OR_RETURN(const CgroupTree tree, CgroupTree::find(root_));
  const std::string folder = root_.path(kContainerLogFolder);
  const std::vector<std::string> names = list_directory(folder);
  if (names.size() > kMostLinks) return absl::OutOfRangeError(folder + ": has too many links");

  bool changed = std::erase_if(links_, [&](const auto& entry) {
                   return !std::ranges::binary_search(names, entry.first);
                 }) > 0;
  std::optional<std::map<std::string, std::string>> cgroups;
  for (const std::string& name : names) {
    const auto [entry, is_new] = links_.try_emplace(name);
    std::optional<LogLink>& link = entry->second;
    if (is_new) link = read_log_link(folder, name);
    if (!link) continue;
    RuntimeContainer& container = link->container;
    // The kubelet makes the link after the container has started, so one search is enough.
    if (is_new) {
      if (!cgroups) cgroups = tree.search();
      // The cut may have taken the end of the id.
      constexpr std::size_t kShortestId = 12;
      const auto found = cgroups->lower_bound(container.id);
      if (found != cgroups->end() && found->first.starts_with(container.id) &&
          container.id.size() >= kShortestId)
        std::tie(container.id, container.cgroup) = *found;
    }
    // Without a cgroup it has ended or is in a sandbox, and the two cannot be told apart.
    const bool runs =
        !container.cgroup.empty() && is_directory(tree.directory("cpuset", container.cgroup));
    const ContainerState state = runs ? ContainerState::kRunning : ContainerState::kUnknown;
    changed |= std::exchange(container.state, state) != state || is_new;
  }
  if (changed || !reading_) reading_ = std::make_shared<const RuntimeReading>(to_reading());
  return reading_;
}

}  // namespace berth
