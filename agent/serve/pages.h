#pragma once

#include "agent/serve/agent_links.h"
#include "agent/serve/view_store.h"
#include "base/http/server.h"

namespace berth {

inline constexpr std::string_view kSnapshotPage = "/snapshot.tar.gz";

// What the listener serves at a path.
HttpReply page(std::string_view path, const AgentState& agent_state, const AgentLinks& links);

}  // namespace berth
