#pragma once

#include <map>
#include <mutex>

#include "agent/daemon/saved_node.h"
#include "protos/fleet.pb.h"

namespace berth::fleet {

// Gathers a row for each node, and finds where one differs from most of its kind.
class StatusSummary {
 public:
  // From any thread.
  void add(const std::string& node, const SavedNode& saved);
  v1::FleetStatus finish();

  // By name. One that is unknown is left out.
  using Traits = std::map<std::string, std::string>;

 private:
  std::mutex mutex_;
  std::map<std::string, std::pair<v1::FleetStatus::Row, Traits>> nodes_;
};

}  // namespace berth::fleet
