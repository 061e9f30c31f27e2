#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <stop_token>
#include <string>

#include "base/os/waiter.h"
#include "model/api.h"
#include "providers/kubernetes/access.h"

namespace berth {

struct ApiOptions {
  kubernetes::AccessSettings access;
  std::string node_name;
  bool operator==(const ApiOptions&) const = default;
};

// Watches this node's Node, Pods and objects of DRA, each on a thread of its own. A read costs no
// request: it gives what the watches have seen.
class ApiProvider {
 public:
  ApiProvider();
  ApiProvider(const ApiProvider&) = delete;
  ApiProvider& operator=(const ApiProvider&) = delete;
  ~ApiProvider();

  // Starts the watches if they do not run with these options, and then waits for their lists. Fails
  // while the watch of the Node or of the Pods does. Gives the same pointer for as long as nothing
  // changes.
  absl::StatusOr<std::shared_ptr<const ApiReading>> read(const ApiOptions& options,
                                                         const std::stop_token& stop);
  // Ends the watches, until the next read.
  void stop_watching();

  // Readable when take_change() has a reason to read.
  [[nodiscard]] int descriptor() const { return changed_.descriptor(); }
  [[nodiscard]] bool take_change() const;

 private:
  class Watches;

  Waiter changed_;
  ApiOptions options_;
  std::unique_ptr<Watches> watches_;
};

}  // namespace berth
