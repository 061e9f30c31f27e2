#pragma once

namespace berth::cli {

// In a file of its own, so that a new commit recompiles nothing else.
extern const char* const kCommit;

}  // namespace berth::cli
