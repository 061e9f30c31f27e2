#pragma once

#include "demo/simulated_node.h"

namespace berth::demo {

// Some healthy pods, one whose GPU is on the other socket, and one with half a core.
void add_opening_pods(SimulatedNode& node);

inline constexpr Machine kFullNode{.sockets = 2,
                                   .nodes_per_socket = 4,
                                   .cores_per_node = 16,
                                   .gpus_per_node = 1,
                                   .vfs_per_node = 16};
inline constexpr int kFullPods = 250;

// On each NUMA node a GPU pod of four cores and five network pods of two; the rest are shared.
void fill(SimulatedNode& node, int pods);

// Starts or ends one short job.
void play_step(SimulatedNode& node, int turn);

}  // namespace berth::demo
