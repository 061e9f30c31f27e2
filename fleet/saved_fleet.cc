#include "fleet/saved_fleet.h"

#include <fmt/format.h>

#include "agent/daemon/saved_node.h"
#include "base/os/files.h"
#include "base/status.h"
#include "fleet/label_selector.h"
#include "providers/snapshot/snapshot.h"

namespace berth::fleet {
namespace {

constexpr const char* kUnreachableFile = "unreachable.txt";

// Empty if the entry is no snapshot, such as a README.
std::string node_named_by(const std::string& folder, const std::string& entry) {
  if (entry.starts_with('.') || entry == "__MACOSX") return "";
  if (is_directory(fmt::format("{}/{}", folder, entry))) return entry;
  for (const std::string_view suffix : {".tar.gz", ".tgz", ".tar"}) {
    if (lower_case(entry).ends_with(suffix)) return entry.substr(0, entry.size() - suffix.size());
  }
  return "";
}

absl::StatusOr<SnapshotFiles> open_saved_node(const std::string& path) {
  ASSIGN_OR_RETURN(SnapshotFiles files, SnapshotFiles::open(path));
  if (!files.has(kUnreachableFile)) return files;
  ASSIGN_OR_RETURN(const std::string cause, files.text(kUnreachableFile, 64 * kKiB));
  return absl::UnavailableError("when it was saved: " + std::string(trim(cause)));
}

absl::StatusOr<Labels> labels_of_saved_node(const std::string& path) {
  ASSIGN_OR_RETURN(const SnapshotFiles files, SnapshotFiles::open(path));
  ASSIGN_OR_RETURN(const std::optional<ApiNode> node, read_saved_api_node(files));
  if (!node)
    return absl::NotFoundError(
        "its snapshot does not have the Node's labels, so -l cannot tell whether it is meant");
  return node->labels;
}

}  // namespace

absl::StatusOr<std::vector<Node>> saved_nodes(const std::string& folder,
                                              const std::string& selector) {
  ASSIGN_OR_RETURN(const v1::NodeSelectorTerm wanted, parse_label_selector(selector));
  if (!is_directory(folder)) return absl::NotFoundError(folder + ": no such folder");
  if (exists(folder + '/' + kTopologyFile))
    return absl::InvalidArgumentError(
        folder + ": is one node's snapshot; name the folder that has one for each node");
  std::map<std::string, std::string> paths;
  for (const std::string& entry : list_directory(folder)) {
    const std::string name = printable(node_named_by(folder, entry));
    if (!name.empty() && !paths.emplace(name, fmt::format("{}/{}", folder, entry)).second)
      return absl::InvalidArgumentError(fmt::format("{}: has two snapshots of {}", folder, name));
  }
  if (paths.empty()) return absl::NotFoundError(folder + ": has no snapshots");
  if (paths.size() > kMostNodes)
    return absl::InvalidArgumentError(
        fmt::format("{}: has more than {} nodes", folder, kMostNodes));
  std::vector<Node> nodes;
  for (const auto& [name, path] : paths) {
    const auto labels = wanted.match_expressions().empty() ? Labels() : labels_of_saved_node(path);
    if (!labels.ok())
      nodes.push_back({name, [cause = labels.status()] { return cause; }});
    else if (selects(wanted, *labels))
      nodes.push_back({name, [own = path] { return open_saved_node(own); }});
  }
  return nodes;
}

absl::Status save_node(const std::string& folder, const std::string& node,
                       const SnapshotFiles& files) {
  return write_snapshot_folder(folder + '/' + node, files.unpacked());
}

absl::Status save_unreachable(const std::string& folder, const v1::UnreachableNode& node) {
  return write_file(fmt::format("{}/{}/{}", folder, node.node(), kUnreachableFile),
                    node.error() + '\n');
}

}  // namespace berth::fleet
