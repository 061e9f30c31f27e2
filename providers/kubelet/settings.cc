#include "providers/kubelet/settings.h"

#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include "base/os/files.h"
#include "base/status.h"
#include "base/yaml/yaml_file.h"

namespace berth {
namespace {

using ReservedMemory = std::map<int, PolicyOptions>;

// Calls visit(config key, flag, member) for each setting. The flag is empty if there is none.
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
  visit("evictionHard", "eviction-hard", settings.eviction_hard);
  visit("mergeDefaultEvictionSettings", "", settings.merges_eviction_defaults);
  visit("maxPods", "max-pods", settings.max_pods);
  visit("podsPerCore", "pods-per-core", settings.pods_per_core);
  visit("featureGates", "feature-gates", settings.feature_gates);
  visit("containerRuntimeEndpoint", "container-runtime-endpoint", settings.runtime_endpoint);
}

void set(std::optional<std::string>& value, const std::string& text) {
  if (!text.empty()) value = printable(text);
}

void set(std::optional<CpuSet>& value, const std::string& text) {
  const auto cpus = CpuSet::parse(text);
  value = cpus.ok() && !cpus->empty() ? std::optional(*cpus) : std::nullopt;
}

// "a=true,b=false", or for thresholds "a<5%,b<1Gi". A repeated flag adds to the options.
void set(std::optional<PolicyOptions>& value, const std::string& text) {
  if (!value) value.emplace();
  for (const std::string_view pair : split(text, ',')) {
    const std::size_t sign = pair.find_first_of("=<");
    if (sign != std::string_view::npos)
      (*value)[printable(trim(pair.substr(0, sign)))] = printable(trim(pair.substr(sign + 1)));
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
  value.reset();
  set(value, node.as<std::string>());
}

void set(std::optional<PolicyOptions>& value, const YAML::Node& node) {
  if (!value) value.emplace();
  for (const auto& [name, text] : node.as<std::map<std::string, YAML::Node>>()) {
    if (text.IsNull())
      value->erase(printable(name));
    else
      (*value)[printable(name)] = printable(text.as<std::string>());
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

YAML::Node child_of(const YAML::Node& node, const char* key) {
  return node.IsMap() && node[key] ? node[key] : YAML::Node();
}

absl::Status merge_documents(const std::string& text, bool may_be_wrapped,
                             KubeletSettings& settings, ConfigCoverage& coverage);

absl::Status merge_document(const YAML::Node& document, bool may_be_wrapped,
                            KubeletSettings& settings, ConfigCoverage& coverage) {
  if (document.IsNull()) return absl::OkStatus();
  if (!document.IsMap()) return absl::InvalidArgumentError("is not a KubeletConfiguration");
  const std::string kind = document["kind"].as<std::string>("");
  // The reply of the kubelet's /configz.
  if (const YAML::Node inner = child_of(document, "kubeletconfig");
      may_be_wrapped && kind.empty() && inner.IsMap()) {
    coverage = ConfigCoverage::kWhole;
    return merge_document(inner, false, settings, coverage);
  }
  // kubeadm's.
  if (const YAML::Node inner = child_of(child_of(document, "data"), "kubelet");
      may_be_wrapped && (kind == "ConfigMap" || kind.empty()) && inner.IsScalar())
    return with_context(merge_documents(inner.Scalar(), false, settings, coverage), "data.kubelet");
  // OpenShift's, which has only overrides.
  if (may_be_wrapped && kind == "KubeletConfig") {
    ConfigCoverage ignored{};
    return merge_document(child_of(child_of(document, "spec"), "kubeletConfig"), false, settings,
                          ignored);
  }
  if (kind == "Config" || (kind.empty() && document["clusters"]))
    return absl::InvalidArgumentError("is a kubeconfig, not a KubeletConfiguration");
  if (!kind.empty() && kind != "KubeletConfiguration")
    return absl::InvalidArgumentError(
        fmt::format("is a {}, not a KubeletConfiguration", excerpt(kind)));
  bool is_config = !kind.empty() || document["apiVersion"];
  for_each_setting(settings, [&](const char* key, const char*, auto& value) {
    const YAML::Node node = document[key];
    is_config = is_config || node;
    if (node && node.IsNull())
      value.reset();
    else if (node)
      set(value, node);
  });
  if (is_config) coverage = ConfigCoverage::kWhole;
  return absl::OkStatus();
}

absl::Status merge_documents(const std::string& text, bool may_be_wrapped,
                             KubeletSettings& settings, ConfigCoverage& coverage) {
  const auto is_config = [](const YAML::Node& document) {
    return child_of(document, "kind").as<std::string>("") == "KubeletConfiguration";
  };
  const std::vector<YAML::Node> documents = load_documents(text);
  // kubeadm's own file has documents of other kinds beside it.
  const bool has_config = std::ranges::any_of(documents, is_config);
  for (const YAML::Node& document : documents) {
    if (!has_config || is_config(document) || child_of(document, "kind").IsNull())
      RETURN_IF_ERROR(merge_document(document, may_be_wrapped, settings, coverage));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ConfigCoverage> merge_kubelet_config(const std::string& name,
                                                    const std::string& text,
                                                    KubeletSettings& settings) {
  // Text in which nothing shows a KubeletConfiguration says nothing about the defaults.
  ConfigCoverage coverage = ConfigCoverage::kOnlyOverrides;
  try {
    RETURN_IF_ERROR(with_context(merge_documents(text, true, settings, coverage), name));
  } catch (const YAML::Exception& error) {
    return absl::DataLossError(
        fmt::format("{}:{}: {}", name, error.mark.line + 1, printable(error.msg)));
  }
  return coverage;
}

absl::StatusOr<ConfigCoverage> read_kubelet_config(const std::string& path,
                                                   KubeletSettings& settings) {
  ASSIGN_OR_RETURN(const std::string text, read_text_file(path, kMiB));
  return merge_kubelet_config(path, text, settings);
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

void fill_in_defaults(KubeletSettings& settings) {
  settings.is_complete = true;
  settings.cpu_policy = settings.cpu_policy.value_or("none");
  settings.cpu_options = settings.cpu_options.value_or(PolicyOptions());
  settings.memory_policy = settings.memory_policy.value_or("None");
  settings.topology_policy = settings.topology_policy.value_or("none");
  settings.topology_scope = settings.topology_scope.value_or("container");
  settings.topology_options = settings.topology_options.value_or(PolicyOptions());
}

void apply_kubelet_flags(const std::multimap<std::string, std::string>& flags,
                         KubeletSettings& settings) {
  for_each_setting(settings, [&](const char*, const char* flag, auto& value) {
    if (*flag == '\0') return;
    const auto [begin, end] = flags.equal_range(flag);
    // A flag replaces the files' value, except that feature gates are merged.
    if (begin != end && !begin->second.empty() && std::string_view(flag) != "feature-gates")
      value.reset();
    for (auto given = begin; given != end; ++given) set(value, given->second);
  });
}

}  // namespace berth
