#pragma once

// An exception on one thread must not end an agent that every pod start may depend on.

#include <absl/status/status.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <thread>

namespace berth {

// Runs `work`. An exception is logged under `what`, counted, and returned as INTERNAL.
absl::Status catch_exceptions(std::string_view what, const std::function<void()>& work);

// How many have been caught in this process.
std::uint64_t exceptions_caught();

// Starts a named thread. If `loop` throws, it is run again a second later.
std::jthread start_thread(std::string name, std::function<void(const std::stop_token&)> loop);

}  // namespace berth
