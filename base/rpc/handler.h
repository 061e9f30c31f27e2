#pragma once

// Handlers in terms of protobuf messages.

#include <utility>

#include "base/rpc/method.h"
#include "base/rpc/server.h"

namespace berth::rpc {

// `handle` takes (const Request&, const CallPtr&).
template <typename Request, typename Handle>
Handler handler(Handle handle) {
  return {.handle = [handle = std::move(handle)](const std::string& bytes, const CallPtr& call) {
    Request request;
    if (request.ParseFromString(bytes)) {
      handle(request, call);
    } else {
      call->finish(absl::InvalidArgumentError("the request is malformed"));
    }
  }};
}

// Adds a handler for the method, and returns it.
template <typename Request, typename Reply, typename Handle>
Handler& serve(Handlers& handlers, Method<Request, Reply> method, Handle handle) {
  return handlers[std::string(method.path)] = handler<Request>(std::move(handle));
}

template <typename Message>
Bytes serialise(const Message& message) {
  return share(message.SerializeAsString());
}

// Ends the call with the message, or with the failure.
template <typename Message>
void respond(Call& call, const absl::StatusOr<Message>& response) {
  call.reply(response.ok() ? absl::StatusOr<Bytes>(serialise(*response)) : response.status());
}

}  // namespace berth::rpc
