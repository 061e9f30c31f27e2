#pragma once

// What the agent's process takes of the node's memory and descriptors.

namespace berth {

// Call it while there is one thread.
void prepare_process();

// Gives back free heap, and unmaps the code and constants that have been touched so far. Those that
// are still needed come back from the page cache.
void release_unused_pages();

}  // namespace berth
