#pragma once

#include "agent/plan/manifest/workload.h"

namespace berth {

// For a kind that Berth does not know: finds its pod templates by their shape, and guesses their
// counts. A template that is not a valid pod is no mistake here, but leaves the workload out.
void guess_pods(Workload& workload);

}  // namespace berth
