#pragma once

#include <utility>

#include "base/rpc/server.h"

namespace berth::rpc {

// A method whose handler takes (const Request&, const CallPtr&).
template <typename Request, typename Handler>
Method method(Handler handler) {
  return {.handle = [handler = std::move(handler)](const std::string& bytes, const CallPtr& call) {
    Request request;
    if (request.ParseFromString(bytes)) {
      handler(request, call);
    } else {
      call->finish(absl::InvalidArgumentError("the request is malformed"));
    }
  }};
}

template <typename Message>
Bytes serialise(const Message& message) {
  return share(message.SerializeAsString());
}

}  // namespace berth::rpc
