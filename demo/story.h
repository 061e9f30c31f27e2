#pragma once

#include "demo/simulated_node.h"

namespace berth::demo {

// Some healthy pods, one whose GPU is on the other socket, and one with half a core.
void add_opening_pods(SimulatedNode& node);

// Starts or ends one short job.
void play_turn(SimulatedNode& node, int turn);

}  // namespace berth::demo
