#include "agent/daemon/saved_node.h"

#include "agent/daemon/snapshot_maker.h"
#include "agent/daemon/sources.h"
#include "base/json/parse_json.h"
#include "base/os/files.h"
#include "config/config_file.h"
#include "providers/api/api_objects.h"
#include "providers/kubernetes/api_client.h"
#include "providers/snapshot/formats.h"

namespace berth {
namespace {

absl::Status add_agents_settings(const facts::AgentReport& report, Config& config) {
  if (config.kubelet_version.empty()) config.kubelet_version = report.kubelet_version();
  if (config.cpu_resource.empty()) config.cpu_resource = report.cpu_resource();
  if (!config.policies.empty() || report.policy_file().empty()) return absl::OkStatus();
  if (report.policy_file().size() > kMostConfigBytes)
    return absl::InvalidArgumentError("policy_file is larger than 1Mi");
  Config told = default_config();
  RETURN_IF_ERROR(read_config_text("policy_file", report.policy_file(), told));
  config.policies = std::move(told.policies);
  // The agent has chosen this section, by labels that may not be known here.
  for (qrm::Section& section : config.policies) {
    section.node_name = {};
    section.node_labels = {};
  }
  return absl::OkStatus();
}

struct NodeObject {
  ApiNode node;
  std::string kubelet_version;
};

absl::StatusOr<NodeObject> read_node_object(const SnapshotFiles& files) {
  const std::string path = files.path_of(kNodeObjectFile);
  ASSIGN_OR_RETURN(const std::string text, files.text(kNodeObjectFile, kDefaultFileLimit));
  const auto object = parse_bounded_json(text);
  RETURN_IF_ERROR(with_context(object.status(), path));
  try {
    NodeObject read{read_api_node(*object),
                    excerpt(kubernetes::text_at(*object, "/status/nodeInfo/kubeletVersion"))};
    if (read.node.name.empty())
      return absl::InvalidArgumentError(path + ": is not a Node: it has no metadata.name");
    return read;
  } catch (const nlohmann::json::exception& error) {
    return absl::InvalidArgumentError(path + ": is not a Node: " + printable(error.what()));
  }
}

}  // namespace

absl::StatusOr<std::optional<ApiNode>> read_saved_api_node(const SnapshotFiles& files) {
  constexpr const char* kApiFile = "api.json";
  if (files.has(kNodeObjectFile)) {
    ASSIGN_OR_RETURN(NodeObject object, read_node_object(files));
    return std::move(object.node);
  }
  if (!files.has(kApiFile)) return std::nullopt;
  ASSIGN_OR_RETURN(const auto message, read_message<facts::Api>(files, kApiFile));
  ASSIGN_OR_RETURN(const ApiReading api, to_reading(message));
  return api.node.name.empty() ? std::nullopt : std::optional(api.node);
}

absl::StatusOr<SavedNode> load_saved_node(const SnapshotFiles& files, Config config) {
  SavedNode saved{.config = std::move(config)};
  ASSIGN_OR_RETURN(
      Readings readings,
      read_snapshot(files, snapshot_files(), saved.config.export_annotations, saved.problems));
  if (files.has(kAgentReportFile)) {
    ASSIGN_OR_RETURN(saved.report, read_message<facts::AgentReport>(files, kAgentReportFile));
    RETURN_IF_ERROR(with_context(add_agents_settings(*saved.report, saved.config),
                                 files.path_of(kAgentReportFile)));
  }
  std::shared_ptr<const ApiNode> fetched_node;
  if (files.has(kNodeObjectFile)) {
    ASSIGN_OR_RETURN(NodeObject object, read_node_object(files));
    fetched_node = std::make_shared<const ApiNode>(std::move(object.node));
    KubeletReading kubelet = *readings.kubelet;
    if (!object.kubelet_version.empty()) kubelet.state.settings.version = object.kubelet_version;
    readings.kubelet = std::make_shared<const KubeletReading>(std::move(kubelet));
  }
  saved.state = reconcile_once(readings, saved.config.report_settings(), Clock::now());
  saved.state.fetched_node = std::move(fetched_node);
  return saved;
}

}  // namespace berth
