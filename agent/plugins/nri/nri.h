#pragma once

// Berth as an external NRI plugin. It never calls UpdateContainers, which can deadlock the runtime.

#include <absl/status/statusor.h>

#include <functional>
#include <string>
#include <vector>

#include "model/placement.h"

namespace berth {

// The answer to CreateContainer.
struct Adjustment {
  Pin pin;
  Labels environment;
  std::vector<Update> others;
};

// Called on one thread. Every container operation of the node waits meanwhile.
class NriHandler {
 public:
  virtual ~NriHandler() = default;

  virtual void synchronise(const std::vector<RuntimeSpec>& containers) = 0;
  // The runtime has taken the synchronisation, and events will follow.
  virtual void connected() = 0;
  virtual void pod_started(const std::string& uid) = 0;
  virtual void pod_stopped(const std::string& sandbox_id) = 0;
  // A failure fails the container.
  virtual absl::StatusOr<Adjustment> create(const RuntimeSpec& container) = 0;
  virtual void started(const std::string& container_id) = 0;
  virtual void updated(const RuntimeSpec& container) = 0;
  virtual void stopped(const std::string& container_id) = 0;
};

// Connects and serves until the connection fails or `interrupted`, which is asked ten times a
// second. Returns why it has ended.
absl::Status serve_nri(const std::string& socket, NriHandler& handler,
                       const std::function<bool()>& interrupted);

// With an NRI library before 0.6.1, a plugin that registers while a container starts can deadlock
// the runtime. False for those, and for a runtime that we do not know.
bool is_safe_to_connect(std::string_view runtime, std::string_view version);

}  // namespace berth
