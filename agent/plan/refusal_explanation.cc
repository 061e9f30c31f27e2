#include "agent/plan/refusal_explanation.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "agent/plan/manifest/manifests.h"
#include "agent/plan/plan.h"
#include "agent/reconcile/reconciler.h"
#include "base/status.h"

namespace berth {
namespace {

// The node as the kubelet judged it: without the pod, and without others that it had not admitted.
NodeState node_without(const PodRef& pod, Readings readings, const Config& config) {
  KubeletReading kubelet = *readings.kubelet;
  std::erase_if(kubelet.pods, [&](const Pod& one) { return one.ref.may_be(pod); });
  if (readings.api) {
    std::set<PodName> admitted;
    for (const Pod& one : kubelet.pods) admitted.insert(name_of_pod(one));
    ApiReading api = *readings.api;
    std::erase_if(api.pods,
                  [&](const ApiPod& one) { return !admitted.contains(name_of_pod(one.spec)); });
    readings.api = std::make_shared<const ApiReading>(std::move(api));
  }
  readings.kubelet = std::make_shared<const KubeletReading>(std::move(kubelet));
  return reconcile_once(readings, config.report_settings(), Clock::now());
}

absl::StatusOr<v1::PlanResponse> plan_refused_pod(const RefusedPod& pod, const NodeState& node,
                                                  const Config& config) {
  ASSIGN_OR_RETURN(const Manifests manifests,
                   read_manifests({{.name = "the pod", .text = pod.manifest}}));
  if (manifests.pods.size() != 1) return absl::InvalidArgumentError("its manifest gives no pod");
  v1::PlanRequest request;
  *request.add_pods() = manifests.pods.front();
  return make_plan(node, request, config, nullptr);
}

std::string explanation_in(const v1::PlanResponse& plan, const RefusedPod& pod) {
  const v1::PodPlan& own = plan.pods(0);
  std::string text = own.explanation();
  if (own.admitted())
    text =
        "Berth finds no cause: its plan admits the pod on the node as it was just before and "
        "after.";
  else if (own.reason() != pod.reason)
    text = fmt::format("Berth would have expected {}. {}", own.reason(), text);
  if (plan.approximate())
    text += fmt::format(" This is approximate. {}", fmt::join(plan.notes(), " "));
  return text;
}

}  // namespace

RefusalExplanation explain_refusal(const RefusalToExplain& refusal, const Config& config) {
  RefusalExplanation best{.text = "Berth cannot tell why, since the kubelet's pods were unknown."};
  bool has_found_a_cause = false;
  for (const Readings* moment : {&refusal.before, &refusal.after}) {
    if (!moment->kubelet) continue;
    NodeState node = node_without(refusal.pod.ref, *moment, config);
    const auto plan = plan_refused_pod(refusal.pod, node, config);
    const bool agrees = plan.ok() && plan->pods(0).reason() == refusal.pod.reason;
    if (has_found_a_cause && !agrees) continue;
    has_found_a_cause = plan.ok() && !plan->pods(0).admitted();
    best = {.text = plan.ok() ? explanation_in(*plan, refusal.pod)
                              : "Berth cannot plan the pod: " + message_of(plan.status()),
            .node = std::move(node)};
    if (agrees) break;
  }
  if (refusal.left_out > 0)
    best.text +=
        fmt::format(" Since the last explanation, {} of the same owner had this reason too.",
                    count_of(refusal.left_out, "other pod"));
  best.text = printable(best.text);
  return best;
}

}  // namespace berth
