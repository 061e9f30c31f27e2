#pragma once

#include <map>
#include <optional>
#include <string>

#include "agent/allocate/events.h"

namespace berth::allocate {

struct Context;

// The external policies, as one decision sees them. The engine expects a call to block until it is
// answered, and the Allocator never blocks. So the first call that has no answer here yet fails,
// and is noted; the Allocator asks it, and then runs the decision again from its start.
class PolicyAnswers final : public qrm::Plugins {
 public:
  absl::StatusOr<std::vector<qrm::PluginHint>> hints(const qrm::PluginRequest& request) override;
  absl::StatusOr<qrm::PluginAllocation> allocate(const qrm::PluginRequest& request,
                                                 const qrm::PluginHint& hint) override;
  // The Allocator goes by the ledger for that: see Context::known_to_policies.
  void remove_pod(const std::string& /*resource*/, const std::string& /*uid*/) override {}

  // If so, the decision that has just been run counts for nothing.
  [[nodiscard]] bool has_open_question() const { return question_.has_value(); }
  // Sends the open question, to be answered by `deadline` at the latest.
  void ask(Context& context, TimePoint deadline);
  void take(const PolicyAnswered& answer);
  // False once the question has its answer, or has timed out.
  bool is_waiting(Context& context);
  // For the next container. A call that has timed out is not waited for again.
  void forget_answers();

 private:
  // The resource, and for Allocate the hinted NUMA nodes. The ledger may change while a question is
  // open, and if the decision then hints at other nodes, it must ask again.
  using Call = std::pair<std::string, std::optional<std::vector<std::uint64_t>>>;

  static Call call_of(const std::string& resource, const std::optional<qrm::PluginHint>& hint) {
    return {resource, hint ? std::optional(hint->nodes) : std::nullopt};
  }

  absl::StatusOr<PolicyReply> answer_to(const qrm::PluginRequest& request,
                                        std::optional<qrm::PluginHint> hint);
  void close_question(absl::StatusOr<PolicyReply> reply);

  std::map<Call, absl::StatusOr<PolicyReply>> answers_;
  std::optional<AskPolicy> question_;
};

}  // namespace berth::allocate
