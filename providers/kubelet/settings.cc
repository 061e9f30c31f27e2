#include "providers/kubelet/settings.h"

#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include "base/os/files.h"
#include "base/status.h"
#include "base/yaml/yaml_file.h"
#include "providers/kubelet/command_line.h"

namespace berth {
namespace {

using ReservedMemory = std::map<int, PolicyOptions>;

// Calls visit(config key, flag, member) for each setting.
template <typename Settings, typename Visit>
void for_each_setting(Settings& settings, const Visit& visit) {
  visit("cpuManagerPolicy", "cpu-manager-policy", settings.cpu_policy);
  visit("cpuManagerPolicyOptions", "cpu-manager-policy-options", settings.cpu_options);
  visit("memoryManagerPolicy", "memory-manager-policy", settings.memory_policy);
  visit("topologyManagerPolicy", "topology-manager-policy", settings.topology_policy);
  visit("topologyManagerScope", "topology-manager-scope", settings.topology_scope);
  visit("topologyManagerPolicyOptions", "topology-manager-policy-options",
        settings.topology_options);
  visit("reservedSystemCPUs", "reserved-cpus", settings.reserved_cpus);
  visit("systemReserved", "system-reserved", settings.system_reserved);
  visit("kubeReserved", "kube-reserved", settings.kube_reserved);
  visit("reservedMemory", "reserved-memory", settings.reserved_memory);
}

void set(std::optional<std::string>& value, const std::string& text) {
  if (!text.empty()) value = printable(text);
}

void set(std::optional<CpuSet>& value, const std::string& text) {
  const auto cpus = CpuSet::parse(text);
  value = cpus.ok() && !cpus->empty() ? std::optional(*cpus) : std::nullopt;
}

// "a=true,b=false". A repeated flag adds to the options.
void set(std::optional<PolicyOptions>& value, const std::string& text) {
  if (!value) value.emplace();
  for (const std::string_view pair : split(text, ',')) {
    const std::vector<std::string_view> sides = split(pair, '=');
    if (sides.size() == 2) (*value)[printable(trim(sides[0]))] = printable(trim(sides[1]));
  }
}

// "0:memory=1Gi,hugepages-1Gi=2Gi;1:memory=1Gi"
void set(std::optional<ReservedMemory>& value, const std::string& text) {
  if (!value) value.emplace();
  for (const std::string_view part : split(text, ';')) {
    const std::size_t colon = part.find(':');
    const auto node = parse_number<int>(part.substr(0, colon));
    if (!node || colon == std::string_view::npos) continue;
    std::optional<PolicyOptions> amounts;
    set(amounts, std::string(part.substr(colon + 1)));
    (*value)[*node].merge(*amounts);
  }
}

template <typename Value>
void set(std::optional<Value>& value, const YAML::Node& node) {
  set(value, node.as<std::string>());
}

void set(std::optional<PolicyOptions>& value, const YAML::Node& node) {
  if (!value) value.emplace();
  for (const auto& [name, text] : node.as<std::map<std::string, std::string>>()) {
    (*value)[printable(name)] = printable(text);
  }
}

void set(std::optional<ReservedMemory>& value, const YAML::Node& list) {
  value.emplace();
  for (const YAML::Node& entry : list) {
    std::optional<PolicyOptions> amounts;
    set(amounts, entry["limits"]);
    (*value)[entry["numaNode"].as<int>(0)].merge(*amounts);
  }
}

std::string as_yaml(const std::string& text) { return text; }
std::string as_yaml(const CpuSet& cpus) { return cpus.str(); }
std::map<std::string, std::string> as_yaml(const PolicyOptions& options) {
  return {options.begin(), options.end()};
}

YAML::Node as_yaml(const ReservedMemory& reserved) {
  YAML::Node list(YAML::NodeType::Sequence);
  for (const auto& [node, amounts] : reserved) {
    YAML::Node entry;
    entry["numaNode"] = node;
    entry["limits"] = as_yaml(amounts);
    list.push_back(entry);
  }
  return list;
}

// The kubelet walks the whole directory, in lexical order.
absl::Status read_drop_ins(const HostRoot& root, const std::string& directory,
                           KubeletSettings& settings, int depth_left = 8) {
  RETURN_IF_ERROR(identify(root.resolve(directory)).status());
  for (const std::string& name : list_directory(root.resolve(directory))) {
    const std::string path = fmt::format("{}/{}", directory, name);
    if (is_directory(root.resolve(path))) {
      if (depth_left == 0) continue;
      RETURN_IF_ERROR(read_drop_ins(root, path, settings, depth_left - 1));
    } else if (name.ends_with(".conf")) {
      RETURN_IF_ERROR(read_kubelet_config(root.resolve(path), settings));
    }
  }
  return absl::OkStatus();
}

absl::Status read_named_files(const HostRoot& root, const KubeletCommandLine& line,
                              KubeletSettings& settings) {
  if (const auto file = line.path("config")) {
    RETURN_IF_ERROR(read_kubelet_config(root.resolve(*file), settings));
  }
  const auto drop_ins = line.path("config-dir");
  return drop_ins ? read_drop_ins(root, *drop_ins, settings) : absl::OkStatus();
}

// For when the kubelet's process is not visible, or is part of another program, as in k3s.
absl::Status read_usual_files(const HostRoot& root, const std::string& kubelet_directory,
                              KubeletSettings& settings) {
  for (const std::string& file :
       {kubelet_directory + "/config.yaml", root.resolve("/etc/kubernetes/kubelet/config.json"),
        root.resolve("/etc/kubernetes/kubelet.yaml"),
        root.resolve("/etc/kubernetes/kubelet.conf")}) {
    if (!exists(file)) continue;
    RETURN_IF_ERROR(read_kubelet_config(file, settings));
    break;
  }
  for (const char* directory :
       {"/etc/kubernetes/kubelet.conf.d", "/etc/kubernetes/kubelet/config.json.d",
        "/var/lib/rancher/k3s/agent/etc/kubelet.conf.d"}) {
    if (is_directory(root.resolve(directory))) return read_drop_ins(root, directory, settings);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status read_kubelet_config(const std::string& path, KubeletSettings& settings) {
  ASSIGN_OR_RETURN(const std::string text, read_text_file(path, kMiB));
  try {
    for (const YAML::Node& file : load_documents(text)) {
      if (file.IsNull()) continue;
      if (!file.IsMap())
        return absl::InvalidArgumentError(path + ": is not a KubeletConfiguration");
      for_each_setting(settings, [&](const char* key, const char*, auto& value) {
        if (const YAML::Node node = file[key]; node && !node.IsNull()) set(value, node);
      });
    }
  } catch (const YAML::Exception& error) {
    return absl::InvalidArgumentError(
        fmt::format("{}:{}: {}", path, error.mark.line + 1, printable(error.msg)));
  }
  return absl::OkStatus();
}

std::string to_yaml(const KubeletSettings& settings) {
  YAML::Emitter out;
  out.SetStringFormat(YAML::DoubleQuoted);
  out << YAML::BeginMap << "kind" << "KubeletConfiguration";
  for_each_setting(settings, [&](const char* key, const char*, const auto& value) {
    if (value) out << key << as_yaml(*value);
  });
  out << YAML::EndMap;
  return std::string(out.c_str()) + '\n';
}

KubeletSettings default_kubelet_settings() {
  return {.cpu_policy = "none",
          .cpu_options = PolicyOptions(),
          .memory_policy = "None",
          .topology_policy = "none",
          .topology_scope = "container",
          .topology_options = PolicyOptions()};
}

KubeletSettings read_kubelet_settings(const HostRoot& root, const std::string& kubelet_directory,
                                      std::vector<std::string>& problems) {
  const std::optional<KubeletCommandLine> line = find_kubelet_command_line(root);
  KubeletSettings settings = line ? default_kubelet_settings() : KubeletSettings();
  const absl::Status files = line ? read_named_files(root, *line, settings)
                                  : read_usual_files(root, kubelet_directory, settings);
  if (!files.ok()) {
    problems.push_back(message_of(files));
    // The unreadable file may override any of the others.
    settings = {};
  }
  if (!line) return settings;
  apply_kubelet_flags(line->flags, settings);
  return settings;
}

void apply_kubelet_flags(const std::multimap<std::string, std::string>& flags,
                         KubeletSettings& settings) {
  for_each_setting(settings, [&](const char*, const char* flag, auto& value) {
    const auto [begin, end] = flags.equal_range(flag);
    if (begin != end && !begin->second.empty()) value.reset();  // A flag replaces the files' value.
    for (auto given = begin; given != end; ++given) set(value, given->second);
  });
}

}  // namespace berth
