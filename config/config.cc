#include "config/config.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <charconv>

#include "base/status.h"
#include "base/text.h"
#include "base/url.h"
#include "config/device_resources.h"

namespace berth {
namespace {

using namespace std::chrono_literals;

// How one value is read, and what to call that in help.
template <typename Value>
struct Type {
  std::string_view name;
  std::function<absl::StatusOr<Value>(const std::string&)> parse;
};

absl::Status is_not(const std::string& text, std::string_view what) {
  return absl::InvalidArgumentError(fmt::format("'{}' is not {}", excerpt(text), what));
}

Type<std::string> path() {
  return {"path", [](const std::string& text) { return text; }};
}

// The kubelet's own flags write sockets as URLs.
Type<std::string> socket() {
  return {"path", [](const std::string& text) {
            constexpr std::string_view kScheme = "unix://";
            return text.starts_with(kScheme) ? text.substr(kScheme.size()) : text;
          }};
}

Type<Duration> duration(Duration least, Duration most = 24h) {
  return {"duration", [least, most](const std::string& text) -> absl::StatusOr<Duration> {
            ASSIGN_OR_RETURN(const Duration value, parse_duration(text));
            if (value >= least && value <= most) return value;
            return is_not(text, fmt::format("between {} and {}", format_duration(least),
                                            format_duration(most)));
          }};
}

Type<std::uint64_t> size(std::uint64_t least = kKiB) {
  return {"size", [least](const std::string& text) -> absl::StatusOr<std::uint64_t> {
            ASSIGN_OR_RETURN(const std::uint64_t value, parse_bytes(text));
            if (value >= least && value <= kGiB) return value;
            return is_not(text, fmt::format("between {} and 1Gi", format_bytes(least)));
          }};
}

Type<bool> boolean() { return {"bool", parse_bool}; }

Type<double> share() {
  return {"number", [](const std::string& text) -> absl::StatusOr<double> {
            double value = -1;
            const char* const end = text.data() + text.size();
            if (std::from_chars(text.data(), end, value).ptr == end && value >= 0 && value <= 1)
              return value;
            return is_not(text, "a number from 0 to 1");
          }};
}

// `choices` are separated by '|'.
Type<std::string> one_of(std::string_view choices) {
  return {choices, [choices](const std::string& text) -> absl::StatusOr<std::string> {
            const std::vector<std::string_view> allowed = split(choices, '|');
            if (std::ranges::count(allowed, lower_case(text)) > 0) return lower_case(text);
            return is_not(text, fmt::format("one of {}", fmt::join(allowed, ", ")));
          }};
}

Type<Mode> mode() {
  static const Type<std::string> names = one_of("observe|dry-run|enforce");
  return {names.name, [](const std::string& text) -> absl::StatusOr<Mode> {
            ASSIGN_OR_RETURN(const std::string name, names.parse(text));
            return static_cast<Mode>(std::ranges::find(kModeNames, name) - kModeNames.begin());
          }};
}

Type<std::string> name() {
  return {"name", [](const std::string& text) { return text; }};
}

Type<std::string> resource_name() {
  return {"name", [](const std::string& text) -> absl::StatusOr<std::string> {
            return text.empty() ? text : parse_resource_name(text);
          }};
}

Type<std::pair<std::string, std::string>> pair() {
  return {kPairType,
          [](const std::string& text) -> absl::StatusOr<std::pair<std::string, std::string>> {
            const std::size_t equals = text.find('=');
            if (equals == 0 || equals == std::string::npos) return is_not(text, "KEY=VALUE");
            return std::pair(text.substr(0, equals), text.substr(equals + 1));
          }};
}

Type<std::string> version() {
  return {"version", [](const std::string& text) -> absl::StatusOr<std::string> {
            if (lower_case(text) == "auto") return std::string();
            RETURN_IF_ERROR(qrm::parse_minor_version(text).status());
            return text;
          }};
}

Type<std::string> url() {
  return {"URL", [](const std::string& text) -> absl::StatusOr<std::string> {
            if (!text.empty()) RETURN_IF_ERROR(parse_https_url(text).status());
            return text;
          }};
}

Type<Pattern> pattern() { return {"RE2", Pattern::compile}; }

Type<std::optional<ListenAddress>> address() {
  return {"host:port", [](const std::string& text) -> absl::StatusOr<std::optional<ListenAddress>> {
            if (text == "none") return std::nullopt;
            const std::size_t colon = text.rfind(':');
            const auto port = parse_number<std::uint16_t>(text.substr(colon + 1));
            std::string host = text.substr(0, colon);
            const bool bracketed = host.starts_with('[') && host.ends_with(']');
            if (colon == std::string::npos || !port ||
                (!bracketed && host.find(':') != std::string::npos)) {
              return is_not(text, "HOST:PORT, [IPV6]:PORT or none");
            }
            if (bracketed) host = host.substr(1, host.size() - 2);
            return ListenAddress{.host = host.empty() ? "0.0.0.0" : host, .port = *port};
          }};
}

template <typename Member, typename Value>
Setting declare(std::string_view key, Member Config::* member, const Type<Value>& type,
                std::string_view default_value, std::string_view help) {
  constexpr bool kIsList = !std::is_same_v<Member, Value>;
  const auto parse = [member, type](const std::vector<std::string>& texts,
                                    Config& config) -> absl::Status {
    if constexpr (kIsList) (config.*member).clear();
    for (const std::string& text : texts) {
      ASSIGN_OR_RETURN(Value value, type.parse(text));
      if constexpr (kIsList) {
        (config.*member).push_back(std::move(value));
      } else {
        config.*member = std::move(value);
      }
    }
    return absl::OkStatus();
  };
  return {.key = key,
          .type = type.name,
          .default_value = default_value,
          .help = help,
          .is_list = kIsList,
          .parse = parse,
          .copy = [member](const Config& from, Config& to) { to.*member = from.*member; }};
}

Setting fixed(Setting setting) {
  setting.needs_restart = true;
  return setting;
}

}  // namespace

const std::vector<Setting>& all_settings() {
  static const std::vector<Setting> settings = {
      declare("kubelet_socket", &Config::kubelet_socket, socket(), "",
              "The kubelet's pod-resources sockets; the first that exists is used. By default, the "
              "known distributions'"),
      declare("poll_interval", &Config::poll_interval, duration(1ms), "1s",
              "Time between polls of the kubelet"),
      declare("kubelet_timeout", &Config::kubelet_timeout, duration(1ms), "1s",
              "Deadline of each call to the kubelet"),
      declare("kubelet_connect_timeout", &Config::kubelet_connect_timeout, duration(1ms), "10s",
              "Time allowed for connecting to the kubelet"),
      declare("kubelet_max_reply", &Config::kubelet_max_reply, size(), "64Mi",
              "The largest reply taken from the kubelet"),
      declare("kubelet_settle_time", &Config::kubelet_settle_time, duration(0s), "15s",
              "Until its socket is this old, nothing is dropped for being absent from the "
              "kubelet's lists"),
      declare("max_staleness", &Config::max_staleness, duration(1ms), "60s",
              "How long a failing source's last reading is still used"),
      declare("runtime_socket", &Config::runtime_socket, socket(), "",
              "The container runtime's CRI socket, or none. By default, the usual ones"),
      declare("runtime_interval", &Config::runtime_interval, duration(10ms), "5s",
              "Time between listings of the runtime's pods"),
      declare("kernel_interval", &Config::kernel_interval, duration(10ms), "5s",
              "Time between reads of the containers' cpusets"),
      declare("usage_interval", &Config::usage_interval, duration(10ms), "15s",
              "Time between reads of memory, throttling and pressure"),
      declare("pci_interval", &Config::pci_interval, duration(10ms), "60s",
              "Time between reads of PCIe links and interrupts"),
      declare("noise_interval", &Config::noise_interval, duration(0s), "20s",
              "Time between measurements of what disturbs exclusive CPUs, or 0s for none"),
      declare("gpu_interval", &Config::gpu_interval, duration(10ms), "15s",
              "Time between reads of the GPU drivers' files"),
      declare("nvml", &Config::nvml, boolean(), "false",
              "Ask NVML for memory, MIG, NVLink and processes"),
      declare("nvml_interval", &Config::nvml_interval, duration(10ms), "30s",
              "Time between runs of the NVML child"),
      declare("nvml_library", &Config::nvml_library, path(), "",
              "The NVML library to load. By default, the driver's"),
      declare("nvml_timeout", &Config::nvml_timeout, duration(10ms), "20s",
              "Time after which the NVML child is killed"),
      fixed(declare(
          "host_root", &Config::host_root, path(), "/",
          "Where the host's file system is mounted. Paths given in settings are not put under it")),
      fixed(declare("topology", &Config::topology, path(), "",
                    "An hwloc XML file to use in place of the host's topology")),
      fixed(declare("state_dir", &Config::state_dir, path(), "/var/lib/berth",
                    "The agent's own directory")),
      fixed(declare("socket", &Config::socket, socket(), "",
                    "The agent's gRPC socket. By default, pod-resources/kubelet.sock in the state "
                    "directory")),
      fixed(declare("release_on_socket", &Config::release_on_socket, boolean(), "true",
                    "Let clients of that socket release and resume. If not, only those of "
                    "control.sock in the state directory can")),
      fixed(declare("listen", &Config::listen, address(), "127.0.0.1:9478",
                    "Where to serve metrics and probes, or none")),
      declare("serve_pages", &Config::serve_pages, boolean(), "true",
              "Also serve the node map, and the snapshot that berth fleet reads. If not, only the "
              "metrics and probes"),
      declare("history_max_age", &Config::history_max_age, duration(1s, 366 * 24h), "14d",
              "How long the history keeps what has ended"),
      declare("history_max_size", &Config::history_max_size, size(kMiB), "64Mi",
              "The most that the history and its snapshots take on disk"),
      declare("log_level", &Config::log_level, one_of("debug|info|warning|error"), "info",
              "The least that is logged"),
      declare("log_format", &Config::log_format, one_of("text|json"), "text",
              "The form of log lines"),
      declare("remote_memory_share", &Config::remote_memory_share, share(), "0.25",
              "The share of a pinned container's anonymous memory that may be on other NUMA nodes"),
      declare("noise_share", &Config::noise_share, share(), "0.05",
              "The share of time that a container may lose on its exclusive CPUs"),
      declare("gpu_exempt_namespaces", &Config::gpu_exempt_namespaces, pattern(),
              "(nvidia-)?gpu-operator(-resources)?", "Namespaces whose pods may use any GPU"),
      declare("export_labels", &Config::export_labels, pattern(), "",
              "The pod labels to show in replies and metrics"),
      declare("export_annotations", &Config::export_annotations, pattern(), "",
              "The pod annotations to show in replies, metrics and snapshots"),
      declare("mode", &Config::mode, mode(), "observe",
              "Whether the policies decide, and whether their decisions are made real"),
      declare("repair", &Config::repair, boolean(), "false",
              "Give a drifted container back what the kubelet assigned to it"),
      declare("steer_interrupts", &Config::steer_interrupts, one_of("off|dry-run|on"), "off",
              "Whether to move interrupts off exclusive CPUs"),
      declare("interrupts_to_own_cpus", &Config::interrupts_to_own_cpus, pattern(), "",
              "The pods, as NAMESPACE/POD, whose own devices' interrupts go to their CPUs and not "
              "away"),
      fixed(declare("irq_dir", &Config::irq_dir, path(), "",
                    "A writable view of /proc/irq. By default, the one under host_root")),
      declare("nri_socket", &Config::nri_socket, socket(), "",
              "The runtime's NRI socket, or none. By default, the usual one"),
      declare("nri_connect_wait", &Config::nri_connect_wait, duration(0s), "1h",
              "How long Berth puts off connecting to NRI while containers are being stopped"),
      declare("update_gpu_containers", &Config::update_gpu_containers, boolean(), "false",
              "Also update running containers whose GPUs a runtime hook may have injected"),
      fixed(declare("cpu_resource", &Config::cpu_resource, resource_name(), "",
                    "Offer the CPUs as this extended resource, so that the kubelet aligns devices "
                    "with them")),
      declare("kubelet_version", &Config::kubelet_version, version(), "auto",
              "The kubelet whose decisions a plan predicts. By default, the node's if that is "
              "known, and else 1.36"),
      declare("node_name", &Config::node_name, name(), "",
              "The Node's name, for publishing and for the sections of policies. By default, the "
              "host's"),
      declare("node_labels", &Config::node_labels, pair(), "",
              "Labels that the sections of policies match, over the Node's own"),
      fixed(declare("plugin_dir", &Config::plugin_dir, path(), "",
                    "Where external policies register. Without it there are none")),
      declare("plugin_timeout", &Config::plugin_timeout, duration(1ms), "250ms",
              "Deadline of each call to an external policy"),
      fixed(declare("empty_hints_refuse", &Config::empty_hints_refuse, boolean(), "false",
                    "An external policy's empty list of hints means that nothing fits")),
      declare("publish_topology", &Config::publish_topology, boolean(), "false",
              "Keep a NodeResourceTopology object for the scheduler"),
      declare("fingerprint_method", &Config::fingerprint_method,
              one_of("all|with-exclusive-resources"), "all",
              "Which pods that object's fingerprint covers"),
      declare("published_topology_policy", &Config::published_topology_policy,
              one_of("auto|none|best-effort|restricted|single-numa-node"), "auto",
              "The policy that it names. By default, the one in force"),
      declare("compact_zones", &Config::compact_zones, boolean(), "false",
              "Number that object's zones from 0 without gaps, and leave out the empty ones"),
      declare("publish_labels", &Config::publish_labels, boolean(), "false",
              "Label the Node with its GPUs and NUMA layout"),
      declare("feature_file", &Config::feature_file, path(), "",
              "A file in which to keep the same labels, for Node Feature Discovery"),
      declare("publish_events", &Config::publish_events, boolean(), "false",
              "Put an Event on the pod for each new warning and error"),
      declare("read_node_labels", &Config::read_node_labels, boolean(), "false",
              "Match the sections of policies to the Node's labels. Publishing topology or labels "
              "implies it"),
      declare("watch_api", &Config::watch_api, boolean(), "false",
              "Watch the Node and its Pods, for the kubelet's version, deletions and requests"),
      declare("refusal_events", &Config::refusal_events, boolean(), "true",
              "With watch_api, explain in an Event on the pod why the kubelet has refused it"),
      declare("kubeconfig", &Config::kubeconfig, path(), "",
              "How to reach the API server. By default, as the pod's service account"),
      declare("api_server", &Config::api_server, url(), "",
              "The API server's URL, in place of the kubeconfig's or the cluster's own"),
  };
  return settings;
}

std::string Setting::flag() const {
  std::string name = "--" + std::string(key);
  std::ranges::replace(name, '_', '-');
  return name;
}

std::string Setting::variable() const {
  std::string name = "BERTH_";
  for (const char c : key) name += static_cast<char>(std::toupper(c));
  return name;
}

Config default_config() {
  Config config;
  for (const Setting& setting : all_settings()) {
    if (setting.default_value.empty()) continue;
    if (!setting.parse({std::string(setting.default_value)}, config).ok()) std::abort();
  }
  return config;
}

std::vector<std::string_view> keep_fixed_settings(const Config& running, Config& wanted) {
  std::vector<std::string_view> keys;
  for (const Setting& setting : all_settings()) {
    if (!setting.needs_restart) continue;
    const Config before = wanted;
    setting.copy(running, wanted);
    if (wanted != before) keys.push_back(setting.key);
  }
  return keys;
}

absl::Status Config::check_for_agent() const {
  if (mode != Mode::kObserve && policies.empty())
    return absl::InvalidArgumentError(fmt::format(
        "mode {} needs policies in the config file, such as 'policies: [{{policy: closest}}]'",
        name_of(mode)));
  if ((mode != Mode::kObserve || repair) && runtime_socket == "none")
    return absl::InvalidArgumentError("with runtime_socket none, Berth can only observe");
  if (std::ranges::count(devices, cpu_resource, &DeviceResource::name) > 0)
    return absl::InvalidArgumentError(cpu_resource + " is both cpu_resource and one of devices");
  return absl::OkStatus();
}

std::string Config::socket_path() const {
  return socket.empty() ? state_dir + "/pod-resources/kubelet.sock" : socket;
}

// The kubelet also converts the host name to lower case.
std::string Config::name_of_node(const Topology& machine) const {
  return node_name.empty() ? lower_case(machine.host_name) : node_name;
}

const qrm::Section* Config::section_for(const Topology& machine,
                                        const Labels* labels_from_api) const {
  Labels labels(node_labels.begin(), node_labels.end());
  if (labels_from_api != nullptr) labels.insert(labels_from_api->begin(), labels_from_api->end());
  return qrm::section_for(policies, name_of_node(machine), labels,
                          labels_from_api != nullptr || !watches_node(), machine);
}

Mode Config::mode_for(const Topology& machine, const Labels* labels_from_api) const {
  if (mode == Mode::kObserve) return mode;
  if (const qrm::Section* section = section_for(machine, labels_from_api))
    return lower_of(mode, section->mode.value_or(mode));
  // Until its labels have come, the node may belong to any section.
  const bool may_be_lowered = labels_from_api == nullptr && watches_node() &&
                              std::ranges::any_of(policies, [&](const qrm::Section& section) {
                                return lower_of(mode, section.mode.value_or(mode)) != mode;
                              });
  return may_be_lowered ? Mode::kObserve : mode;
}

std::vector<qrm::DeadEntry> Config::sections_above_mode() const {
  std::vector<qrm::DeadEntry> found;
  for (const qrm::Section& section : policies) {
    if (section.mode && lower_of(mode, *section.mode) != *section.mode)
      found.push_back({section.line, fmt::format("a section cannot raise the mode to {}, so its "
                                                 "nodes stay at the top-level mode, {}",
                                                 name_of(*section.mode), name_of(mode))});
  }
  return found;
}

ReportSettings Config::report_settings() const {
  std::vector<Silence> silences = silence;
  const WallTime wall = std::chrono::system_clock::now();
  std::erase_if(silences, [&](const Silence& one) { return one.until && *one.until <= wall; });
  for (Silence& one : silences) {
    if (one.until) one.ends_at = Clock::now() + (*one.until - wall);
  }
  return {.remote_memory_share = remote_memory_share,
          .noise_share = noise_share,
          .gpu_exempt_namespaces = gpu_exempt_namespaces,
          .silences = std::move(silences),
          .severities = severity,
          .cpu_resource = cpu_resource,
          .labels = export_labels,
          .annotations = export_annotations};
}

}  // namespace berth
