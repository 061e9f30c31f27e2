// Puts an Event on each pod whose refusal by the kubelet Berth has explained.

#include <algorithm>

#include "agent/publish/pod_events.h"

namespace berth::publish {
namespace {

class RefusalTarget final : public PublishTarget {
 public:
  absl::StatusOr<Progress> step(const Inputs& in, ApiClient& api, TimePoint now) override {
    if (!in.node.refusals) return Progress();
    const auto next =
        std::ranges::upper_bound(*in.node.refusals, tried_, {}, &ExplainedRefusal::number);
    if (next == in.node.refusals->end()) return Progress();
    absl::Status status = post_warning({.pod = next->pod,
                                        .key = "refusal",
                                        .reason = "RefusalExplained",
                                        .message = next->explanation},
                                       in.node_name(), api);
    // One namespace that takes no Events must not block the others.
    if (status.ok() || is_hopeless(status) || absl::IsPermissionDenied(status))
      tried_ = next->number;
    if (!status.ok() && !is_hopeless(status)) return status;
    return Progress{.next = now, .wrote = status.ok()};
  }

  // There is nothing to remove: Events expire by themselves.
  absl::Status withdraw(const Inputs& /*in*/, ApiClient& /*api*/) override {
    return absl::OkStatus();
  }

 private:
  std::uint64_t tried_ = 0;
};

}  // namespace

std::unique_ptr<PublishTarget> make_refusal_target() { return std::make_unique<RefusalTarget>(); }

}  // namespace berth::publish
