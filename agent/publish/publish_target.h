#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "agent/reconcile/node_state.h"
#include "config/config.h"
#include "providers/kubernetes/api_client.h"

namespace berth::publish {

using kubernetes::ApiClient;
using kubernetes::ApiObject;
using kubernetes::Json;
using kubernetes::text_at;

// What a watch last saw: JSON null if the object is absent, and a null pointer before the watch's
// first result.
using WatchedObject = std::shared_ptr<const Json>;

struct Inputs {
  std::shared_ptr<const Config> config;
  NodeState node;
  WatchedObject node_object;
  WatchedObject topology_object;

  [[nodiscard]] std::string node_name() const { return config->name_of_node(*node.view->topology); }
};

struct Progress {
  TimePoint next = TimePoint::max();  // When to step again, if no input changes.
  bool wrote = false;
};

// Something outside the agent that is kept up to date, such as the Node's labels. Its methods may
// block.
class PublishTarget {
 public:
  virtual ~PublishTarget() = default;

  // Makes at most one write. After a failure, the next step waits for a back-off.
  virtual absl::StatusOr<Progress> step(const Inputs& in, ApiClient& api, TimePoint now) = 0;
  // Removes what this or any earlier agent has published. Returns PERMISSION_DENIED only if even
  // reading the object is forbidden.
  virtual absl::Status withdraw(const Inputs& in, ApiClient& api) = 0;
};

struct PublishTargetKind {
  std::string_view name;
  bool (*enabled)(const Config&) = nullptr;
  std::unique_ptr<PublishTarget> (*make)() = nullptr;
};

const std::vector<PublishTargetKind>& all_publish_targets();

std::unique_ptr<PublishTarget> make_event_target();
std::unique_ptr<PublishTarget> make_feature_file_target();
std::unique_ptr<PublishTarget> make_label_target();
std::unique_ptr<PublishTarget> make_refusal_target();
std::unique_ptr<PublishTarget> make_topology_target();

inline ApiObject node_api_object(const Inputs& in) {
  return {
      .group_version = "v1", .resource = "nodes", .name = in.node_name(), .metadata_only = true};
}

inline ApiObject topology_api_object(const Inputs& in) {
  return {.group_version = "topology.node.k8s.io/v1alpha2",
          .resource = "noderesourcetopologies",
          .name = in.node_name()};
}

Labels labels_of(const Json& object);
// The status for a withdraw() that found something Berth had published, but failed to remove it.
absl::Status as_left_behind(const absl::Status& status);

}  // namespace berth::publish
