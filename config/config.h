#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/units.h"
#include "model/finding.h"
#include "model/gpu_requests.h"
#include "model/placement.h"
#include "qrm/section.h"

namespace berth {

struct ListenAddress {
  std::string host;
  std::uint16_t port = 0;
  bool operator==(const ListenAddress&) const = default;
};

// Each member is declared, with its default and help, in all_settings().
struct Config {
  std::vector<std::string> kubelet_socket;
  Duration poll_interval{};
  Duration kubelet_timeout{};
  Duration kubelet_connect_timeout{};
  std::uint64_t kubelet_max_reply = 0;
  Duration kubelet_settle_time{};
  Duration max_staleness{};

  std::string runtime_socket;
  Duration runtime_interval{};
  Duration kernel_interval{};
  Duration usage_interval{};
  Duration pci_interval{};
  Duration noise_interval{};  // Zero if it is not measured.
  Duration gpu_interval{};
  bool nvml = false;
  Duration nvml_interval{};
  std::string nvml_library;
  Duration nvml_timeout{};

  std::string host_root;
  std::string topology;
  std::string state_dir;
  std::string socket;
  bool release_on_socket = false;
  std::optional<ListenAddress> listen;
  bool serve_pages = false;
  Duration history_max_age{};
  std::uint64_t history_max_size = 0;
  std::string log_level;
  std::string log_format;

  double remote_memory_share = 0;
  double noise_share = 0;
  std::vector<Pattern> gpu_exempt_namespaces;
  std::vector<Pattern> export_labels;
  std::vector<Pattern> export_annotations;
  std::vector<Silence> silence;  // From the file only, as is `severity`.
  std::map<std::string, Severity, std::less<>> severity;

  Mode mode = Mode::kObserve;
  bool repair = false;
  std::string steer_interrupts;
  std::vector<Pattern> interrupts_to_own_cpus;
  std::string irq_dir;
  std::string nri_socket;
  Duration nri_connect_wait{};
  bool update_gpu_containers = false;
  std::string cpu_resource;     // Empty if the kubelet is not steered.
  std::string kubelet_version;  // Empty for auto.
  std::string node_name;
  std::vector<std::pair<std::string, std::string>> node_labels;
  std::string plugin_dir;
  Duration plugin_timeout{};
  bool empty_hints_refuse = false;
  std::vector<qrm::Section> policies;  // From the file only.

  bool publish_topology = false;
  std::string fingerprint_method;
  std::string published_topology_policy;
  bool compact_zones = false;
  bool publish_labels = false;
  std::string feature_file;
  bool publish_events = false;
  bool read_node_labels = false;
  bool watch_api = false;
  bool refusal_events = false;
  std::string kubeconfig;
  std::string api_server;
  std::vector<DeviceResource> devices;  // From the file only, as are `profiles`.
  std::vector<Profile> profiles;

  // Whether an agent can do what the settings ask, together.
  [[nodiscard]] absl::Status check_for_agent() const;
  [[nodiscard]] std::string socket_path() const;
  [[nodiscard]] std::string control_socket_path() const { return state_dir + "/control.sock"; }
  [[nodiscard]] bool watches_node() const {
    return read_node_labels || publish_topology || publish_labels;
  }
  // The node's name as Kubernetes knows it.
  [[nodiscard]] std::string name_of_node(const Topology& machine) const;
  [[nodiscard]] ReportSettings report_settings() const;
  // The one of `policies` that this node uses. Null if none fits it, or if that depends on the
  // Node's labels and `labels_from_api` is null.
  [[nodiscard]] const qrm::Section* section_for(const Topology& machine,
                                                const Labels* labels_from_api) const;
  // `mode`, as this node's section lowers it. The arguments are as for section_for().
  [[nodiscard]] Mode mode_for(const Topology& machine, const Labels* labels_from_api) const;
  // The sections whose mode has no effect, since it is higher than `mode`.
  [[nodiscard]] std::vector<qrm::DeadEntry> sections_above_mode() const;
  bool operator==(const Config&) const = default;
};

// The type of a list whose items a file may also give as a mapping.
inline constexpr std::string_view kPairType = "key=value";

// One key of the file. Its flag and its environment variable are named after it.
struct Setting {
  std::string_view key;
  std::string_view type;
  std::string_view default_value;
  std::string_view help;
  bool is_list = false;
  bool needs_restart = false;
  // A list's items, or a single value.
  std::function<absl::Status(const std::vector<std::string>&, Config&)> parse;
  // Copies this setting alone.
  std::function<void(const Config&, Config&)> copy;

  [[nodiscard]] std::string flag() const;
  [[nodiscard]] std::string variable() const;
};

const std::vector<Setting>& all_settings();
Config default_config();

// Gives `wanted` the running values of the settings that cannot change, and returns their keys.
std::vector<std::string_view> keep_fixed_settings(const Config& running, Config& wanted);

}  // namespace berth
