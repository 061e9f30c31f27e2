#pragma once

#include <string>

#include "agent/serve/board.h"
#include "agent/serve/planning.h"

namespace berth {

// The Prometheus text page. Built from the bulletin alone, so a pod's series end with the pod.
std::string render_metrics(const Bulletin& bulletin, const Planning& planning, TimePoint now);

}  // namespace berth
