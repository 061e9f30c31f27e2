#pragma once

#include "agent/plan/refusal_watch.h"
#include "config/config.h"

namespace berth {

struct RefusalExplanation {
  std::string text;
  std::optional<NodeState> node;  // As it was, without the pod. Nothing if that is unknown.
};

// Plans the pod against the node as it was. It may compute for seconds.
RefusalExplanation explain_refusal(const RefusalToExplain& refusal, const Config& config);

}  // namespace berth
