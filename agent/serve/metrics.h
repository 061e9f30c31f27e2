#pragma once

#include <string>

#include "agent/serve/agent_links.h"
#include "agent/serve/board.h"

namespace berth {

// The Prometheus text page. Built from the bulletin alone, so a pod's series end with the pod.
std::string render_metrics(const Bulletin& bulletin, const AgentLinks& links, TimePoint now);

}  // namespace berth
