#pragma once

#include <memory>
#include <mutex>

#include "agent/reconcile/node_state.h"

namespace berth {

// What the agent's loop last published.
struct AgentState {
  NodeState node;
  TimePoint published;
  bool config_ok = true;  // Whether the last reload worked.
  std::uint64_t failed_reloads = 0;
};

// Hands the latest AgentState from the agent's loop to any thread. Neither waits for the other's
// work.
class ViewStore {
 public:
  void publish(AgentState agent_state) {
    auto next = std::make_shared<const AgentState>(std::move(agent_state));
    const std::lock_guard lock(mutex_);
    latest_.swap(next);
  }

  // Never null once the agent has started.
  [[nodiscard]] std::shared_ptr<const AgentState> latest() const {
    const std::lock_guard lock(mutex_);
    return latest_;
  }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const AgentState> latest_;
};

// Why there is no list of pods, or no fresh one.
inline std::string kubelet_error(const NodeState& state) {
  const SourceState* kubelet = state.find(Source::kKubelet);
  return "kubelet: " +
         (kubelet == nullptr || kubelet->error.empty() ? "no recent answer" : kubelet->error);
}

}  // namespace berth
