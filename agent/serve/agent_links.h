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
  std::function<absl::StatusOr<v1::ProfilesResponse>(const NodeState&, const v1::ProfilesRequest&)>
      profiles;
  // The verdicts on the config's profiles. Call only from the thread that renders the HTTP pages.
  std::function<v1::ProfilesResponse(const NodeState&)> configured_profiles;
  std::function<Rooms(const NodeState&)> rooms;
  std::function<PlacementStats()> stats;
  std::function<PublishStats()> published;
  // Does not block: it calls back when the release is over.
  std::function<void(std::function<void(const absl::StatusOr<v1::ReleaseResponse>&)>)> release;
};

}  // namespace berth
