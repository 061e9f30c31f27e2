#pragma once

#include <absl/status/statusor.h>

#include <string_view>

#include "model/runtime.h"
#include "protos/plan.pb.h"

namespace berth::fleet {

// What kubectl takes after -l: "pool=gpu,zone in (a, b),!spot". An empty one selects everything.
absl::StatusOr<v1::NodeSelectorTerm> parse_label_selector(std::string_view text);
bool selects(const v1::NodeSelectorTerm& selector, const Labels& labels);

}  // namespace berth::fleet
