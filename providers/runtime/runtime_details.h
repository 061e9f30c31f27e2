#pragma once

#include <absl/status/statusor.h>

#include <span>
#include <stop_token>
#include <string>

#include "base/rpc/connection.h"
#include "model/placement.h"

namespace berth {

// Asks the runtime, through CRI, for what its listing lacks. Never call it while answering NRI: the
// runtime holds a lock for that.
class RuntimeDetails {
 public:
  explicit RuntimeDetails(std::stop_token stop) : stop_(std::move(stop)) {}

  // Before each round of calls.
  absl::Status open(const std::string& socket);
  absl::Status check_it_answers();
  // One answer for each. It asks for all at once, since CRI-O does not describe a container while
  // that is being stopped.
  std::vector<absl::StatusOr<RuntimeSpec>> describe(std::span<const ListedContainer> containers);

 private:
  std::stop_token stop_;
  rpc::Connection connection_;
};

}  // namespace berth
