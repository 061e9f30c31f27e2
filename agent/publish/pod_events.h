#pragma once

#include "agent/publish/publish_target.h"

namespace berth::publish {

struct PodEvent {
  PodRef pod;  // With its UID, by which kubectl describe finds Events.
  // What tells it from the pod's other Events. The API server refuses a repeat, also of a restarted
  // agent.
  std::string key;
  std::string reason;
  std::string message;
};

absl::Status post_warning(const PodEvent& event, const std::string& node_name, ApiClient& api);

// Whether trying again is of no use.
inline bool is_hopeless(const absl::Status& status) {
  return absl::IsNotFound(status) || absl::IsInvalidArgument(status) || absl::IsAborted(status);
}

}  // namespace berth::publish
