#pragma once

#include <functional>
#include <memory>

#include "agent/reconcile/node_state.h"
#include "config/config.h"

namespace berth::publish {

// Keeps the cluster up to date. Each outlet and each watch has a thread, which starts when it is
// first switched on, so that a slow or refused one holds up nothing else.
class Publisher {
 public:
  // `labels_changed` is called on one of those threads, and must not block.
  static std::unique_ptr<Publisher> make(std::string state_dir,
                                         std::function<void()> labels_changed);
  // Leaves what it has published: the next agent carries on.
  virtual ~Publisher() = default;

  // None of these blocks.
  virtual void offer(std::shared_ptr<const Config> config, const NodeState& node) = 0;
  // The Node's own labels. The same pointer while they stay the same, and null until the API server
  // has told them, to us or an earlier agent.
  [[nodiscard]] virtual std::shared_ptr<const Labels> node_labels() const = 0;
  [[nodiscard]] virtual PublishStats stats() const = 0;
};

// Takes back all that the config publishes. It blocks, and tries each thing even if one fails.
absl::Status withdraw_all(const Config& config, const NodeState& node);

}  // namespace berth::publish
