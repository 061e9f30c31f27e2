#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <string>

#include "base/rpc/connection.h"
#include "model/placement.h"

namespace berth {

struct RuntimeVersion {
  std::string name;
  std::string version;
};

// The CRI calls that enforcement needs. Never make one while answering an NRI event: the runtime
// holds a lock for that.
class RuntimeControl {
 public:
  explicit RuntimeControl(std::stop_token stop) : stop_(std::move(stop)) {}

  // Before each round of calls.
  absl::Status open(const std::string& socket);
  absl::StatusOr<RuntimeVersion> version();
  absl::StatusOr<RuntimeSpec> describe(const RuntimePod& pod, const RuntimeContainer& container);
  absl::Status update(const Update& update);

 private:
  std::stop_token stop_;
  rpc::Connection connection_;
};

}  // namespace berth
