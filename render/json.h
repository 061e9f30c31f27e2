#pragma once

#include <google/protobuf/message.h>

#include <string>
#include <vector>

namespace berth::render {

// Unlike protobuf's own JSON, this keeps zeros and empty lists, writes all numbers as numbers,
// and gives null for what is unknown. `only`, if not empty, names the top-level fields to keep.
std::string json_document(const google::protobuf::Message& message,
                          const std::vector<std::string>& only = {});
// The same on one line.
std::string json_line(const google::protobuf::Message& message);

}  // namespace berth::render
