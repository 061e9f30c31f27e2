#pragma once

#include <google/protobuf/message.h>

#include <string>

namespace berth::rpc {

// Go programs send strings that are not UTF-8, for which protobuf refuses the whole message. In
// such a string alone, this replaces the bad bytes and any control characters with '?'.
[[nodiscard]] bool parse_lenient(const std::string& bytes, google::protobuf::Message& message);

}  // namespace berth::rpc
