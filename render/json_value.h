#pragma once

// For outputs that rearrange a message's JSON before printing it.

#include <google/protobuf/message.h>
#include <nlohmann/json.hpp>

#include <string>
#include <vector>

namespace berth::render {

using Json = nlohmann::ordered_json;

Json object_of(const google::protobuf::Message& message, const std::vector<std::string>& only = {});
// In ASCII, so that no pod's text can reach a terminal as a control sequence.
std::string print(const Json& json, int indent);

}  // namespace berth::render
