#pragma once

#include <string_view>

namespace berth::rpc {

// A gRPC method with its messages, so that a call with the wrong ones does not compile.
template <typename Request, typename Reply>
struct Method {
  std::string_view path;  // "/v1.PodResourcesLister/List".
};

}  // namespace berth::rpc
