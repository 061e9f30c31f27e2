#pragma once

// For outputs that rearrange a message's JSON before printing it.

#include <google/protobuf/message.h>
#include <nlohmann/json.hpp>

#include <string>
#include <vector>

#include "protos/plan.pb.h"

namespace berth::render {

using Json = nlohmann::ordered_json;

Json object_of(const google::protobuf::Message& message, const std::vector<std::string>& only = {});
// The list `pods` of a plan's JSON.
Json planned_pods_json(const v1::PlanResponse& plan);
// In ASCII, so that no pod's text can reach a terminal as a control sequence.
std::string print(const Json& json, int indent);

}  // namespace berth::render
