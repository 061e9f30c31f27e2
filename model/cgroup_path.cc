#include "model/cgroup_path.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace berth {
namespace {

// "podUID" under cgroupfs; "kubepods-burstable-podU_ID.slice" under systemd.
std::string pod_uid_in(std::string_view name) {
  if (name.ends_with(".slice")) {
    name.remove_suffix(std::string_view(".slice").size());
    name.remove_prefix(name.rfind('-') + 1);
  }
  if (!name.starts_with("pod") || name.find('.') != std::string_view::npos) return {};
  std::string uid(name.substr(3));
  std::ranges::replace(uid, '_', '-');
  return uid;
}

std::string container_id_in(std::string_view leaf) {
  if (leaf.ends_with(".scope")) leaf.remove_suffix(std::string_view(".scope").size());
  if (leaf.starts_with("crio-conmon-")) return {};
  for (const std::string_view prefix : {"cri-containerd-", "crio-", "docker-"}) {
    if (leaf.starts_with(prefix)) return std::string(leaf.substr(prefix.size()));
  }
  return std::string(leaf);
}

}  // namespace

std::string expand_cgroups_path(std::string_view cgroups_path) {
  if (cgroups_path.find("..") != std::string_view::npos) return {};
  if (cgroups_path.starts_with('/')) return std::string(cgroups_path);
  const std::vector<std::string_view> parts = split(cgroups_path, ':');
  if (parts.size() != 3 || !parts[0].ends_with(".slice")) return {};
  // Each dash in a slice's name is a level: a-b.slice lies in a.slice.
  const std::string_view slice = parts[0];
  std::string path;
  for (std::size_t dash = slice.find('-'); dash != std::string_view::npos;
       dash = slice.find('-', dash + 1)) {
    path += fmt::format("/{}.slice", slice.substr(0, dash));
  }
  return fmt::format("{}/{}/{}-{}.scope", path, slice, parts[1], parts[2]);
}

bool is_kubepods(std::string_view path) {
  return path.ends_with("/kubepods") || path.ends_with("kubepods.slice");
}

std::string_view qos_class_of(std::string_view path) {
  const std::size_t start = path.starts_with("/..") ? 0 : path.find("kubepods");
  if (start == std::string_view::npos) return {};
  if (path.find("burstable", start) != std::string_view::npos) return "Burstable";
  return path.find("besteffort", start) != std::string_view::npos ? "BestEffort" : "Guaranteed";
}

std::optional<CgroupOwner> cgroup_owner(std::string_view path) {
  // Given systemd's "slice:prefix:id", a runtime with the cgroupfs driver makes one directory of
  // that name, outside kubepods.
  if (const std::size_t colon = path.find(':');
      colon != std::string_view::npos && path.find("kubepods") > path.rfind('/', colon)) {
    const std::string_view name = split(path.substr(path.rfind('/', colon) + 1), '/').front();
    const std::string expanded = expand_cgroups_path(name);
    if (!expanded.empty()) return cgroup_owner(expanded);
  }
  const std::vector<std::string_view> names = split(path, '/');
  // Seen from another pod's cgroup namespace, the path starts somewhere below kubepods.
  const bool relative = path.starts_with("/..");
  bool in_kubepods = false;
  CgroupOwner owner;
  for (std::size_t i = 0; i < names.size(); ++i) {
    in_kubepods = in_kubepods || names[i].find("kubepods") != std::string_view::npos;
    if (!in_kubepods && !relative) continue;
    owner.pod_uid = pod_uid_in(names[i]);
    // Outside kubepods there are names such as Talos's "podruntime".
    constexpr std::size_t kShortestUid = 32;
    if (owner.pod_uid.size() < (in_kubepods ? 1 : kShortestUid)) continue;
    // A container may give its own child cgroups any name, so those say nothing of the class.
    const auto length_with_pod = static_cast<std::size_t>(names[i].end() - path.begin());
    owner.qos_class = qos_class_of(path.substr(0, length_with_pod));
    if (i + 1 < names.size()) owner.container_id = container_id_in(names[i + 1]);
    return owner;
  }
  return std::nullopt;
}

}  // namespace berth
