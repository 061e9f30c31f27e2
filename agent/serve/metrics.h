#pragma once

#include <string>

#include "agent/serve/agent_links.h"
#include "agent/serve/view_store.h"

namespace berth {

// The Prometheus text page. It is built from the AgentState alone, so a pod's series end with the
// pod.
std::string render_metrics(const AgentState& agent_state, const AgentLinks& links, TimePoint now);

}  // namespace berth
