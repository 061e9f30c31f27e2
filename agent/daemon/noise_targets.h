#pragma once

#include "agent/reconcile/node_view.h"
#include "providers/noise/noise_question.h"

namespace berth {

// Each container with exclusive CPUs, unless it is known not to run.
std::vector<NoiseTarget> noise_targets(const NodeView& view);
NoiseQuestion noise_question(const NodeView& view, double least_lost_share);

// Moves the calling thread off all exclusive CPUs, so that measuring disturbs nobody.
void keep_thread_off_exclusive_cpus(const NodeView& view);

}  // namespace berth
