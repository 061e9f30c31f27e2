#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/reconcile/node_view.h"
#include "base/units.h"

namespace berth {

struct SourceState {
  Source source = Source::kKubelet;
  bool up = false;
  std::optional<TimePoint> last_good;  // When the last successful read began.
  std::string error;
  std::uint64_t reads = 0;
  std::uint64_t failures = 0;
};

struct ExplainedRefusal {
  std::uint64_t number = 0;  // They are counted from 1.
  PodRef pod;
  std::string explanation;
};

// The view, and the live values that sit beside it and raise no revision.
struct NodeState {
  std::shared_ptr<const NodeView> view;
  bool ready = false;                 // The kubelet's list is fresh.
  std::vector<SourceState> sources;   // Only the enabled sources.
  bool has_pending_findings = false;  // Some have been seen, and have yet to last.
  BytesByNode free_memory;
  Readings readings;
  // From the API server. Null unless Berth watches the Node and has received its labels.
  std::shared_ptr<const Labels> node_labels;
  // The Node, if someone other than the API source has fetched it, as `berth fleet` does.
  std::shared_ptr<const ApiNode> fetched_node;
  // The latest refusals by the kubelet that Berth has explained, oldest first. It may be null.
  std::shared_ptr<const std::vector<ExplainedRefusal>> refusals;

  // Null if the Node is unknown.
  [[nodiscard]] const ApiNode* api_node() const {
    if (fetched_node) return fetched_node.get();
    return readings.api ? &readings.api->node : nullptr;
  }
  // Null if the source is disabled.
  [[nodiscard]] const SourceState* find(Source source) const {
    const auto found = std::ranges::find(sources, source, &SourceState::source);
    return found == sources.end() ? nullptr : &*found;
  }
  // Whether the source is disabled, or has been read at least once, successfully or not.
  [[nodiscard]] bool has_tried(Source source) const {
    return find(source) == nullptr || find(source)->reads > 0;
  }
  [[nodiscard]] bool is_up(Source source) const {
    return find(source) != nullptr && find(source)->up;
  }
  // When the last good read of the source began; long ago if there has been none.
  [[nodiscard]] TimePoint read_at(Source source) const {
    return find(source) == nullptr ? TimePoint() : find(source)->last_good.value_or(TimePoint());
  }
  // Whether the allocations are fresh and complete enough to publish to the cluster.
  [[nodiscard]] bool is_settled() const {
    return ready && !view->kubelet.settling && has_tried(Source::kRuntime) &&
           (find(Source::kPlacement) == nullptr || readings.placement);
  }
};

struct PublishState {
  bool up = true;
  std::uint64_t writes = 0;
};

// By publish target, for the enabled targets.
using PublishStats = std::map<std::string_view, PublishState>;

}  // namespace berth
