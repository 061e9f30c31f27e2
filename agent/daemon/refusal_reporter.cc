#include "agent/daemon/refusal_reporter.h"

#include <fmt/format.h>

#include "agent/plan/refusal_explanation.h"
#include "base/os/log.h"

namespace berth {

void RefusalReporter::follow(const std::shared_ptr<const Config>& config, const NodeState& node,
                             TimePoint now) {
  const std::lock_guard lock(mutex_);
  for (RefusalToExplain& refusal : watch_.step(node, now))
    worker_.submit([this, config, refusal = std::move(refusal)] { report(refusal, *config); });
}

void RefusalReporter::report(const RefusalToExplain& refusal, const Config& config) {
  constexpr std::size_t kMostKept = 32;
  const RefusedPod& pod = refusal.pod;
  const RefusalExplanation explanation = explain_refusal(refusal, config);
  log::warning(fmt::format("the kubelet has refused {} with {}: {}", pod.ref.str(), pod.reason,
                           explanation.text));
  v1::Event event = history::make_event(
      history::kRefused, {.pod = pod.ref},
      fmt::format("{}: {} The kubelet said: {}", pod.reason, explanation.text, pod.message));
  event.set_kind(pod.reason);
  history_->record(std::move(event), explanation.node ? &*explanation.node : nullptr);

  const std::lock_guard lock(mutex_);
  std::vector<ExplainedRefusal> all = latest_ ? *latest_ : std::vector<ExplainedRefusal>();
  all.push_back({.number = all.empty() ? 1 : all.back().number + 1,
                 .pod = pod.ref,
                 .explanation = explanation.text});
  if (all.size() > kMostKept) all.erase(all.begin());
  latest_ = std::make_shared<const std::vector<ExplainedRefusal>>(std::move(all));
  on_explained_();
}

std::shared_ptr<const std::vector<ExplainedRefusal>> RefusalReporter::latest() const {
  const std::lock_guard lock(mutex_);
  return latest_;
}

std::map<std::string, std::uint64_t> RefusalReporter::counts() const {
  const std::lock_guard lock(mutex_);
  return watch_.counts();
}

}  // namespace berth
