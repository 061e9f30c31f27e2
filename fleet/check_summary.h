#pragma once

#include <map>
#include <mutex>

#include "agent/daemon/saved_node.h"
#include "protos/fleet.pb.h"

namespace berth::fleet {

// Gathers the findings of many nodes.
class CheckSummary {
 public:
  // From any thread. A node's agent has its own config, and has seen what lasts, so its findings go
  // before those of its snapshot, unless `judges_anew`.
  void add(const std::string& node, const SavedNode& saved, bool judges_anew);
  // Worst first.
  v1::FleetCheck finish();

 private:
  std::mutex mutex_;
  v1::FleetCheck check_;
  // The nodes, by the source that they lack and the kinds that are unknown for it.
  std::map<std::pair<std::string, std::set<std::string>>, std::set<std::string>> unknown_;
};

}  // namespace berth::fleet
