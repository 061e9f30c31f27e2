#pragma once

#include <memory>

#include "agent/daemon/sources.h"
#include "agent/reconcile/node_state.h"
#include "base/rpc/client.h"
#include "cli/commands.h"
#include "protos/berth.pb.h"

namespace berth::cli {

inline constexpr Duration kAgentTimeout = std::chrono::seconds(10);

// For the commands that only a running agent can answer.
absl::StatusOr<std::unique_ptr<rpc::Client>> connect_to_agent(const Arguments& arguments);

// The same, for a command that changes the node.
absl::StatusOr<std::unique_ptr<rpc::Client>> connect_to_change(const Arguments& arguments);

// A running agent knows better than this command's config, which may not be the agent's. Nothing
// if there is none.
std::optional<bool> agent_enforces(const Arguments& arguments);

// This node's config file applies to another only if it is asked for.
absl::StatusOr<Config> config_for_other_nodes(const Arguments& arguments);

// Fails unless the text is NAMESPACE/POD.
absl::StatusOr<v1::PodSelection> parse_pod_name(const std::string& text);

// Gets the node's state from a snapshot, or else the running agent, or else by reading the sources
// once.
class NodeAccess {
 public:
  // `last` is the last source that the command needs.
  static absl::StatusOr<NodeAccess> open(const Arguments& arguments,
                                         ReadScope scope = ReadScope::kEverything);

  [[nodiscard]] absl::StatusOr<v1::Node> node() const;
  [[nodiscard]] absl::StatusOr<v1::LookupResponse> look_up(const v1::LookupRequest& request) const;

  [[nodiscard]] absl::StatusOr<v1::PlanResponse> plan(const v1::PlanRequest& request) const;

  [[nodiscard]] absl::StatusOr<v1::PlanRunningResponse> plan_running(
      const v1::PlanRequest& policy) const;

  [[nodiscard]] absl::StatusOr<v1::ProfilesResponse> check_profiles(
      const v1::ProfilesRequest& request) const;

 private:
  std::unique_ptr<rpc::Client> agent_;
  NodeState state_;  // If there is no agent.
  Config config_;
  TimePoint read_at_;
};

// Turns UNIMPLEMENTED into words.
template <typename Response>
absl::StatusOr<Response> unless_too_old(absl::StatusOr<Response> response) {
  if (!absl::IsUnimplemented(response.status())) return response;
  return absl::UnavailableError(
      "what answers on that socket cannot do this; is it Berth, and of this version?");
}

// An error unless the node has a list of pods.
absl::Status require_pods(const v1::Node& node);

}  // namespace berth::cli
