#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <string>

#include "base/rpc/connection.h"

namespace berth {

// Speaks to whichever kubelet owns the first socket that exists.
class KubeletClient {
 public:
  struct Replies {
    std::string list;
    // UNIMPLEMENTED if this kubelet never gives it.
    absl::StatusOr<std::string> allocatable;
    Endpoint endpoint;
  };

  // At most two calls. Failures say what happened, in an operator's words.
  absl::StatusOr<Replies> read(const rpc::ConnectionOptions& options);

 private:
  rpc::Connection connection_;
  std::optional<Endpoint> alpha_only_;
};

}  // namespace berth
