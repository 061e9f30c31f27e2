#pragma once

// The start and the end of a daemon's process.

#include <thread>

#include "base/units.h"

namespace berth {

// Tunes malloc and raises the descriptor limit. Call it while there is one thread.
void prepare_process();

// glibc keeps what is freed in the middle of its heap, as after a burst of clients, until it is
// told.
void return_free_memory();

// Ends the process with `status` unless the result is destroyed within `limit`: a read of a hung
// driver or file system cannot be interrupted.
[[nodiscard]] std::jthread force_exit_after(Duration limit, int status);

// Exits without running static destructors, under which gRPC's threads would still be running.
[[noreturn]] void exit_process(int status);

}  // namespace berth
