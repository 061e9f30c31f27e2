#pragma once

#include "cli/commands.h"
#include "protos/berth.pb.h"

namespace berth::cli {

// In RFC 3339, from what was typed after `flag`. Empty stays empty.
absl::StatusOr<std::string> typed_time(std::string_view flag, const std::string& text);

// From the running agent, or else from its file in state_dir.
absl::StatusOr<v1::History> read_history(const Arguments& arguments,
                                         const v1::GetHistoryRequest& request);

}  // namespace berth::cli
