#pragma once

#include <absl/status/status.h>

#include <string_view>

namespace berth::cli {

// To standard output, at once. Fails if it cannot all be written, as on a full disk.
absl::Status print(std::string_view text);
// To standard error, each line after "berth: ".
void note(std::string_view text);
// Replaces the last such line, if standard error is a terminal. An empty text removes it.
void show_progress(std::string_view text);
bool wants_colour();

}  // namespace berth::cli
