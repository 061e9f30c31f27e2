#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "agent/reconcile/node_state.h"
#include "protos/berth.pb.h"

namespace berth {

// The largest exclusive request that fits, by node id and resource.
using Rooms = std::map<int, std::map<std::string, std::uint64_t>>;

// What the servers ask of the rest of the agent, from any thread.
struct AgentLinks {
  std::function<absl::StatusOr<v1::PlanResponse>(const NodeState&, const v1::PlanRequest&)>
      plan;  // May block.
  std::function<absl::StatusOr<v1::PlanRunningResponse>(const NodeState&,
                                                        const v1::PlanRunningRequest&)>
      plan_running;  // May block.
  std::function<absl::StatusOr<v1::ProfilesResponse>(const NodeState&, const v1::ProfilesRequest&)>
      profiles;
  // The verdicts on the config's profiles. Call only from the thread that renders the HTTP pages.
  std::function<v1::ProfilesResponse(const NodeState&)> configured_profiles;
  std::function<Rooms(const NodeState&)> rooms;
  std::function<PlacementStats()> stats;
  std::function<PublishStats()> published;
  std::function<std::map<std::string, std::uint64_t>()> refusals;  // By the kubelet's reason.
  std::function<bool()> writes_history;
  std::function<bool()> serves_pages;
  std::function<absl::StatusOr<std::string>(const NodeState&)> snapshot;  // An archive. May block.
  // These three do not block: they call back when all is over.
  std::function<void(const v1::GetHistoryRequest&,
                     std::function<void(const absl::StatusOr<v1::History>&)>)>
      history;
  std::function<void(const v1::PodSelection&, bool dry_run,
                     std::function<void(const absl::StatusOr<v1::ReleaseResponse>&)>)>
      release;
  std::function<void(const v1::PodSelection&,
                     std::function<void(const absl::StatusOr<v1::ResumeResponse>&)>)>
      resume;
};

}  // namespace berth
