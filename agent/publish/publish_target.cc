#include "agent/publish/publish_target.h"

namespace berth::publish {

const std::vector<PublishTargetKind>& all_publish_targets() {
  static const std::vector<PublishTargetKind> kinds = {
      {"topology", [](const Config& config) { return config.publish_topology; },
       make_topology_target},
      {"labels", [](const Config& config) { return config.publish_labels; }, make_label_target},
      {"feature_file", [](const Config& config) { return !config.feature_file.empty(); },
       make_feature_file_target},
      {"events", [](const Config& config) { return config.publish_events; }, make_event_target},
      {"refusals", [](const Config& config) { return config.watch_api && config.refusal_events; },
       make_refusal_target},
  };
  return kinds;
}

Labels labels_of(const Json& object) {
  return object.is_object() ? object.value(Json::json_pointer("/metadata/labels"), Labels())
                            : Labels();
}

absl::Status as_left_behind(const absl::Status& status) {
  return absl::IsPermissionDenied(status) ? absl::UnavailableError(status.message()) : status;
}

}  // namespace berth::publish
