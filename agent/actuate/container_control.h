#pragma once

#include <absl/status/status.h>

#include <optional>
#include <string>
#include <vector>

#include "model/kernel.h"
#include "model/placement.h"

namespace berth {

// How an actuator reads a container's cgroup, and changes it through the runtime. The simulation
// has its own.
class ContainerControl {
 public:
  struct FinishedUpdate {
    std::string container_id;
    absl::Status status;
  };

  virtual ~ContainerControl() = default;

  // These give nothing if the cgroup is not there, or is not yet set up.
  virtual std::optional<Pin> read_pin(const std::string& cgroup) = 0;
  virtual std::optional<std::int64_t> read_quota(const std::string& cgroup) = 0;
  virtual std::optional<std::uint64_t> read_memory_limit(const std::string& cgroup) = 0;
  virtual std::optional<Throttling> read_throttling(const std::string& cgroup) = 0;

  // Before start_update(). It is cheap while the connection lasts.
  virtual absl::Status connect(const std::string& runtime_socket) = 0;
  // Does not block. `before` is what the cgroup has now.
  virtual void start_update(const Update& update, const std::string& cgroup, const Pin& before) = 0;
  // Every update finishes, if only by timing out.
  virtual std::vector<FinishedUpdate> take_finished_updates() = 0;
};

}  // namespace berth
