#include "providers/kubelet/settings_search.h"

#include <fmt/format.h>

#include "base/os/files.h"
#include "base/status.h"
#include "providers/kubelet/command_line.h"
#include "providers/kubelet/distributions.h"
#include "providers/kubelet/settings.h"

namespace berth {
namespace {

struct KubeletInputs {
  KubeletCommandLine line;
  bool has_all_flags = false;
  std::string config;    // As the agent sees it.
  std::string drop_ins;  // A path of the host.
  std::vector<std::string> flag_files;
};

// The kubelet walks the whole directory, in lexical order.
absl::Status read_drop_ins(const HostRoot& root, const std::string& directory, FoundSettings& found,
                           int depth_left = 8) {
  found.files.push_back(root.resolve(directory));
  RETURN_IF_ERROR(identify(root.resolve(directory)).status());
  for (const std::string& name : list_directory(root.resolve(directory))) {
    const std::string path = fmt::format("{}/{}", directory, name);
    if (is_directory(root.resolve(path))) {
      if (depth_left == 0) continue;
      RETURN_IF_ERROR(read_drop_ins(root, path, found, depth_left - 1));
    } else if (name.ends_with(".conf")) {
      found.files.push_back(root.resolve(path));
      RETURN_IF_ERROR(read_kubelet_config(root.resolve(path), found.settings).status());
    }
  }
  return absl::OkStatus();
}

// The distribution's files of flags that exist, as the agent sees them.
std::vector<std::string> flag_files_of(const HostRoot& root, const Distribution& distribution) {
  std::vector<std::string> files;
  for (const std::string& path : distribution.flag_files) {
    const std::string resolved = root.resolve(path);
    if (exists(resolved) && !is_directory(resolved)) files.push_back(resolved);
    for (const std::string& name : list_directory(resolved)) {
      if (lower_case(name).ends_with(".yaml") || lower_case(name).ends_with(".yml"))
        files.push_back(root.resolve(fmt::format("{}/{}", path, name)));
    }
  }
  return files;
}

absl::Status read_flag_files(const HostRoot& root, const Distribution& distribution,
                             KubeletInputs& inputs) {
  std::vector<std::string> k3s_arguments;
  inputs.flag_files = flag_files_of(root, distribution);
  for (const std::string& file : inputs.flag_files) {
    ASSIGN_OR_RETURN(const std::string text, read_text_file(file, kMiB));
    inputs.has_all_flags = distribution.has_all_flags_in_files;
    switch (distribution.flag_format) {
      case Distribution::FlagFormat::kEnvironment:
        inputs.line.add(arguments_in_environment_file(text));
        break;
      case Distribution::FlagFormat::kMicroK8s:
        inputs.line.add(arguments_in_microk8s_file(text));
        break;
      case Distribution::FlagFormat::kK3s:
        RETURN_IF_ERROR(with_context(merge_k3s_arguments(text, k3s_arguments), file));
        break;
    }
  }
  inputs.line.add(k3s_arguments);
  return absl::OkStatus();
}

// For when the kubelet's process is not in view, or is part of another program, as in k3s.
absl::Status use_usual_files(const HostRoot& root, const std::string& kubelet_directory,
                             KubeletInputs& inputs) {
  if (!kubelet_directory.empty() && exists(kubelet_directory + "/config.yaml"))
    inputs.config = kubelet_directory + "/config.yaml";
  const Distribution* distribution = find_distribution(root);
  if (distribution == nullptr) return absl::OkStatus();
  for (const std::string& config : distribution->configs) {
    if (inputs.config.empty() && exists(root.resolve(config))) inputs.config = root.resolve(config);
  }
  if (!distribution->drop_ins.empty() && is_directory(root.resolve(distribution->drop_ins)))
    inputs.drop_ins = distribution->drop_ins;
  RETURN_IF_ERROR(read_flag_files(root, *distribution, inputs));
  // k3s copies the files that its kubelet-arg names into its own drop-ins.
  if (distribution->flag_format == Distribution::FlagFormat::kK3s && !inputs.drop_ins.empty()) {
    inputs.line.flags.erase("config");
    inputs.line.flags.erase("config-dir");
  }
  return absl::OkStatus();
}

absl::Status read_files(const HostRoot& root, KubeletInputs inputs, FoundSettings& found) {
  if (const auto named = inputs.line.path("config")) inputs.config = root.resolve(*named);
  if (const auto named = inputs.line.path("config-dir")) inputs.drop_ins = *named;
  KubeletSettings& settings = found.settings;
  if (!inputs.config.empty()) {
    found.files.push_back(inputs.config);
    RETURN_IF_ERROR(read_kubelet_config(inputs.config, settings).status());
  }
  if (inputs.drop_ins.empty()) return absl::OkStatus();
  // The kubelet gives its config file the default thresholds before it merges the drop-ins.
  const bool has_default_thresholds = !inputs.config.empty() && !settings.eviction_hard;
  RETURN_IF_ERROR(read_drop_ins(root, inputs.drop_ins, found));
  if (has_default_thresholds && settings.eviction_hard)
    settings.eviction_hard->emplace(kMemorySignal, kDefaultEvictionThreshold);
  return absl::OkStatus();
}

}  // namespace

FoundSettings find_kubelet_settings(const HostRoot& root, const std::string& kubelet_directory) {
  KubeletInputs inputs;
  absl::Status status;
  if (auto line = find_kubelet_command_line(root))
    inputs = {.line = *std::move(line), .has_all_flags = true};
  else
    status = use_usual_files(root, kubelet_directory, inputs);

  FoundSettings found{.root_dir = inputs.line.path("root-dir").value_or(""),
                      .files = inputs.flag_files};
  KubeletSettings& settings = found.settings;
  if (status.ok()) status = read_files(root, inputs, found);
  found.status = status;
  // The unreadable file may override any of the others.
  if (!status.ok()) settings = {};
  apply_kubelet_flags(inputs.line.flags, settings);
  if (status.ok() && inputs.has_all_flags) fill_in_defaults(settings);
  settings.flags_unseen = !inputs.has_all_flags && settings != KubeletSettings();
  if (const auto version = read_text_file(root.resolve("/etc/eks/kubelet-version.txt"), kKiB);
      version.ok() && !trim(*version).empty())
    settings.version = excerpt(trim(*version));
  return found;
}

}  // namespace berth
