#pragma once

#include <string>
#include <vector>

#include "protos/plan.pb.h"

namespace berth::render {

// One plan, or two for the same pods side by side.
std::string plan_text(const std::vector<v1::PlanResponse>& plans);
std::string plan_json(const std::vector<v1::PlanResponse>& plans);

}  // namespace berth::render
