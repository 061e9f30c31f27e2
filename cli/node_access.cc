#include "cli/node_access.h"

#include "agent/daemon/read_once.h"
#include "agent/daemon/saved_node.h"
#include "agent/daemon/sources.h"
#include "agent/plan/plan.h"
#include "agent/plan/plan_running.h"
#include "agent/plan/profiles.h"
#include "agent/serve/lookup.h"
#include "agent/serve/node_message.h"
#include "agent/serve/view_store.h"
#include "base/rpc/server.h"
#include "base/status.h"
#include "base/text.h"
#include "cli/terminal.h"
#include "protos/methods.h"

namespace berth::cli {
namespace {

// Someone who names a machine or a kubelet is not asking about whatever the local agent watches.
bool names_own_sources(const Arguments& arguments) {
  const SettingValues& flags = arguments.flags;
  return !flags.contains("socket") && !flags.contains("state_dir") &&
         (flags.contains("topology") || flags.contains("host_root") ||
          flags.contains("kubelet_socket") || flags.contains("runtime_socket"));
}

}  // namespace

absl::StatusOr<std::unique_ptr<rpc::Client>> connect_to_agent(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Config config, arguments.config_source().load());
  auto agent = rpc::Client::connect(config.socket_path(), {});
  if (!agent.ok()) return with_context(agent.status(), "cannot reach the agent");
  return agent;
}

absl::StatusOr<std::unique_ptr<rpc::Client>> connect_to_change(const Arguments& arguments) {
  // The control socket is there only if the agent's other sockets take no changes.
  if (!arguments.flags.contains("socket")) {
    ASSIGN_OR_RETURN(const Config config, arguments.config_source().load());
    auto agent = rpc::Client::connect(config.control_socket_path(), {});
    if (agent.ok()) return agent;
  }
  return connect_to_agent(arguments);
}

std::optional<bool> agent_enforces(const Arguments& arguments) {
  const auto agent = connect_to_agent(arguments);
  if (!agent.ok()) return std::nullopt;
  const auto node =
      (*agent)->ask(methods::node_service::kGetNode, v1::GetNodeRequest(), kAgentTimeout);
  return node.ok() ? std::optional(!node->enforcement().channel().empty()) : std::nullopt;
}

absl::StatusOr<Config> config_for_other_nodes(const Arguments& arguments) {
  ConfigSource source = arguments.config_source();
  if (!source.file_required) source.file.clear();
  return source.load();
}

absl::StatusOr<v1::PodSelection> parse_pod_name(const std::string& text) {
  const std::vector<std::string_view> names = split(text, '/');
  if (names.size() != 2 || names[0].empty() || names[1].empty())
    return absl::InvalidArgumentError("'" + excerpt(text) + "' is not NAMESPACE/POD");
  v1::PodSelection pod;
  pod.set_namespace_(printable(names[0]));
  pod.set_pod(printable(names[1]));
  return pod;
}

absl::StatusOr<NodeAccess> NodeAccess::open(const Arguments& arguments, ReadScope scope) {
  ASSIGN_OR_RETURN(const Config config, arguments.from.empty() ? arguments.config_source().load()
                                                               : config_for_other_nodes(arguments));
  NodeAccess access;
  access.config_ = config;
  access.read_at_ = Clock::now();

  if (!arguments.from.empty()) {
    ASSIGN_OR_RETURN(const SnapshotFiles files, SnapshotFiles::open(arguments.from));
    ASSIGN_OR_RETURN(const SavedNode saved, load_saved_node(files, config));
    for (const std::string& problem : saved.problems) note("taken as unknown: " + problem);
    access.state_ = saved.state;
    access.config_ = saved.config;
    access.read_at_ = saved.state.read_at(Source::kKubelet);
    return access;
  }
  if (!names_own_sources(arguments)) {
    auto agent = rpc::Client::connect(config.socket_path(), {});
    if (agent.ok()) {
      access.agent_ = *std::move(agent);
      return access;
    }
    // The hardware needs no privileges to read, so `topology` works for any user.
    if (!absl::IsNotFound(agent.status()) && scope >= ReadScope::kPods)
      return with_context(agent.status(), "cannot reach the agent");
    note("no agent at " + config.socket_path() + "; reading the node directly");
  }
  // This host's GPUs do not belong in another machine's file.
  const bool file_only =
      scope < ReadScope::kPods && !config.topology.empty() && config.host_root == "/";
  ASSIGN_OR_RETURN(const NodeState node_state,
                   read_once(config, file_only ? ReadScope::kHardware : scope));
  access.state_ = node_state;
  access.read_at_ = Clock::now();
  return access;
}

absl::StatusOr<v1::Node> NodeAccess::node() const {
  if (!agent_) return to_message(state_, read_at_);
  auto node = agent_->ask(methods::node_service::kGetNode, v1::GetNodeRequest(), kAgentTimeout);
  if (absl::IsUnimplemented(node.status())) {
    return absl::InvalidArgumentError(
        "that socket is not Berth's; name the kubelet's with --kubelet-socket");
  }
  if (!node.ok()) return with_context(node.status(), "the agent did not answer");
  return node;
}

absl::StatusOr<v1::LookupResponse> NodeAccess::look_up(const v1::LookupRequest& request) const {
  if (agent_) return agent_->ask(methods::node_service::kLookup, request, kAgentTimeout);
  if (!state_.view->kubelet.known) return absl::UnavailableError(kubelet_error(state_));
  return berth::look_up(state_, HostRoot(config_.host_root), request);
}

absl::StatusOr<v1::PlanResponse> NodeAccess::plan(const v1::PlanRequest& request) const {
  if (agent_) {
    if (request.ByteSizeLong() > rpc::kMostRequestBytes)
      return absl::InvalidArgumentError("the pods take more than the agent's limit of " +
                                        format_bytes(rpc::kMostRequestBytes) +
                                        "; plan fewer at once, or on a snapshot");
    auto response = agent_->ask(methods::node_service::kPlan, request, 3 * kAgentTimeout);
    if (absl::IsUnimplemented(response.status()))
      return absl::UnavailableError(
          "what answers on that socket cannot plan; is it Berth, and of this version?");
    return response;
  }
  if (!state_.view->kubelet.known) return absl::UnavailableError(kubelet_error(state_));
  return make_plan(state_, request, config_, nullptr);
}

absl::StatusOr<v1::PlanRunningResponse> NodeAccess::plan_running(
    const v1::PlanRequest& policy) const {
  if (agent_) {
    v1::PlanRunningRequest request;
    *request.mutable_policy() = policy;
    return unless_too_old(
        agent_->ask(methods::node_service::kPlanRunning, request, 9 * kAgentTimeout));
  }
  if (!state_.view->kubelet.known) return absl::UnavailableError(kubelet_error(state_));
  return berth::plan_running(state_, policy, config_, nullptr);
}

absl::StatusOr<v1::ProfilesResponse> NodeAccess::check_profiles(
    const v1::ProfilesRequest& request) const {
  if (agent_) return agent_->ask(methods::node_service::kCheckProfiles, request, 3 * kAgentTimeout);
  if (!state_.view->kubelet.known) return absl::UnavailableError(kubelet_error(state_));
  return berth::check_profiles(state_, request, config_);
}

absl::Status require_pods(const v1::Node& node) {
  std::string trouble = "no recent answer";
  for (const v1::Source& source : node.sources()) {
    if (source.name() == name_of(Source::kKubelet) && !source.up()) trouble = source.error();
  }
  if (!node.kubelet().known()) return absl::UnavailableError("kubelet: " + trouble);
  if (!node.ready()) note("this view is stale; kubelet: " + trouble);
  return absl::OkStatus();
}

}  // namespace berth::cli
