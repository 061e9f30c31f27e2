// The findings that the Allocator, the device plugin and the steering of interrupts report of their
// own work.

#include <algorithm>

#include "agent/reconcile/checks/check.h"

namespace berth {
namespace {

Findings select(const Findings& reported, const CheckInput& input) {
  Findings found;
  for (Finding finding : reported) {
    if (finding.kind != input.kind) continue;
    const ContainerRef named = std::exchange(finding.subject, {});
    bool has_container = false;
    for (const PodView& pod : input.view.pods) {
      if (!pod.ref.may_be(named.pod)) continue;
      has_container = std::ranges::count(pod.containers, named.name, &ContainerView::name) > 0;
      finding.subject = has_container ? named : ContainerRef{.pod = pod.ref};
    }
    // A subject must be in the view. If the kubelet does not list it, the message names it.
    if (!named.pod.name.empty() && !has_container)
      finding.message = named.str() + ": " + finding.message;
    found.push_back(std::move(finding));
  }
  return found;
}

}  // namespace

Findings reported_by_allocator(const CheckInput& input) {
  return select(input.readings.placement->findings, input);
}

Findings reported_by_device_plugin(const CheckInput& input) {
  return select(input.readings.device_plugin->findings, input);
}

Findings reported_by_interrupt_steering(const CheckInput& input) {
  return select(input.readings.interrupts->findings, input);
}

}  // namespace berth
