#include "agent/publish/outlet.h"

namespace berth::publish {

const std::vector<OutletKind>& all_outlets() {
  static const std::vector<OutletKind> kinds = {
      {"topology", [](const Config& config) { return config.publish_topology; },
       make_topology_outlet},
      {"labels", [](const Config& config) { return config.publish_labels; }, make_label_outlet},
      {"feature_file", [](const Config& config) { return !config.feature_file.empty(); },
       make_feature_file_outlet},
      {"events", [](const Config& config) { return config.publish_events; }, make_event_outlet},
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
