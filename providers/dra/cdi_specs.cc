#include "providers/dra/cdi_specs.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/status.h"
#include "base/yaml/yaml_file.h"

namespace berth {
namespace {

constexpr std::size_t kLargestSpec = 4 * kMiB;
constexpr std::size_t kMostSpecs = 20'000;

// The path inside the container may be any, and the host's may lie under a driver's own root.
std::string host_node_of(const YAML::Node& node) {
  const auto path = node["hostPath"].as<std::string>(node["path"].as<std::string>(""));
  return printable(path.substr(std::min(path.find("/dev/"), path.size())));
}

CdiDevice read_edits(const YAML::Node& edits) {
  CdiDevice device;
  if (!edits || edits.IsNull()) return device;
  for (const YAML::Node& node : edits["deviceNodes"]) {
    if (std::string path = host_node_of(node); may_stand_for_hardware(path))
      device.nodes.insert(std::move(path));
  }
  for (const YAML::Node& variable : edits["env"]) {
    const std::string& text = variable.Scalar();
    if (text.starts_with("DRA_CPUSET_"))
      device.cpus |= CpuSet::parse(text.substr(text.find('=') + 1)).value_or(CpuSet());
  }
  return device;
}

absl::StatusOr<CdiSpec> read_spec(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, read_text_file(path, kLargestSpec));
  return parse_cdi_spec(text);
}

}  // namespace

absl::StatusOr<CdiSpec> parse_cdi_spec(const std::string& text) {
  try {
    const std::vector<YAML::Node> documents = load_documents(text);
    if (documents.empty() || !documents.front().IsMap() || !documents.front()["kind"])
      return absl::DataLossError("it is empty, or has no kind");
    CdiSpec spec{.kind = printable(documents.front()["kind"].as<std::string>())};
    for (const YAML::Node& device : documents.front()["devices"])
      spec.devices[printable(device["name"].as<std::string>())] =
          read_edits(device["containerEdits"]);
    return spec;
  } catch (const YAML::Exception& error) {
    return absl::DataLossError(printable(
        error.mark.is_null() ? error.msg
                             : fmt::format("line {}: {}", error.mark.line + 1, error.msg)));
  }
}

bool CdiSpecs::refresh() {
  auto before = std::exchange(files_, {});
  folders_.clear();
  bool has_new = false;
  // In a pod, /var/run may be mounted without the link that leads from it to /run.
  for (const char* directory : {"/etc/cdi", "/var/run/cdi", "/run/cdi"}) {
    const std::string folder = root_.resolve(directory);
    const FileIdentity identity = identify(folder).value_or(FileIdentity());
    const bool is_seen = std::ranges::any_of(folders_, [&](const auto& other) {
      return other.second.device == identity.device && other.second.inode == identity.inode;
    });
    folders_[folder] = identity;
    if (is_seen) continue;
    for (const std::string& name : list_directory(folder)) {
      if (!(name.ends_with(".json") || name.ends_with(".yaml")) || files_.size() == kMostSpecs)
        continue;
      const std::string on_host = fmt::format("{}/{}", directory, name);
      const std::string path = root_.resolve(on_host);
      const auto file = identify(path);
      if (!file.ok()) continue;
      if (const auto known = before.find(on_host);
          known != before.end() && known->second.identity == *file) {
        files_.insert(before.extract(known));
        continue;
      }
      auto spec = read_spec(path);
      if (absl::IsNotFound(spec.status())) continue;
      // A failure to read may pass while the file stays as it is, so it is read again.
      const bool is_final = spec.ok() || absl::IsDataLoss(spec.status());
      const auto earlier = before.extract(on_host);
      has_new = has_new || spec.ok() || !earlier || earlier.mapped().spec.status() != spec.status();
      files_.emplace(on_host, File{is_final ? *file : FileIdentity(), std::move(spec)});
    }
  }
  return has_new || !before.empty();
}

bool CdiSpecs::has_a_folder_changed() const {
  return std::ranges::any_of(folders_, [](const auto& folder) {
    return identify(folder.first).value_or(FileIdentity()) != folder.second;
  });
}

CdiKinds CdiSpecs::kinds() const {
  CdiKinds kinds;
  for (const auto& [path, file] : files_) {
    if (!file.spec.ok()) continue;
    for (const auto& [name, device] : file.spec->devices) kinds[name].insert(file.spec->kind);
  }
  return kinds;
}

std::map<std::string, CdiDevice> CdiSpecs::devices() const {
  std::map<std::string, CdiDevice> transient;
  std::map<std::string, CdiDevice> lasting;
  for (const auto& [path, file] : files_) {
    if (!file.spec.ok()) continue;
    auto& folder = path.starts_with("/etc/") ? lasting : transient;
    for (const auto& [name, device] : file.spec->devices) {
      // A name that one folder defines twice resolves to nothing.
      const auto [entry, is_new] = folder.try_emplace(file.spec->kind + '=' + name, device);
      if (!is_new) entry->second = {};
    }
  }
  transient.merge(lasting);
  return transient;
}

std::map<std::string, std::string> CdiSpecs::damaged() const {
  std::map<std::string, std::string> causes;
  for (const auto& [path, file] : files_) {
    if (!file.spec.ok()) causes[printable(path)] = message_of(file.spec.status());
  }
  return causes;
}

}  // namespace berth
