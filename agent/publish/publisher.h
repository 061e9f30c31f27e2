#pragma once

#include <functional>
#include <memory>

#include "agent/reconcile/node_state.h"
#include "config/config.h"

namespace berth::publish {

// Keeps the cluster up to date. Each publish target and each watch has its own thread, started when
// it is first enabled, so that one that is slow or refused delays no other.
class Publisher {
 public:
  // `labels_changed` is called on one of those threads, and must not block.
  static std::unique_ptr<Publisher> make(std::string state_dir,
                                         std::function<void()> labels_changed);
  // Leaves what was published in place, for the next agent to maintain.
  virtual ~Publisher() = default;

  // None of the methods below blocks.
  virtual void offer(std::shared_ptr<const Config> config, const NodeState& node) = 0;
  // The Node's own labels. The pointer stays the same while they do. Null until this or an earlier
  // agent has read them from the API server.
  [[nodiscard]] virtual std::shared_ptr<const Labels> node_labels() const = 0;
  [[nodiscard]] virtual PublishStats stats() const = 0;
};

// Removes all that the config publishes. It blocks, and tries every target even if one fails.
absl::Status withdraw_all(const Config& config, const NodeState& node);

}  // namespace berth::publish
