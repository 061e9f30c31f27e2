// The findings that enforcement reports of itself.

#include <algorithm>

#include "agent/reconcile/checks/check.h"

namespace berth {

Suspicions find_placement_trouble(const CheckInput& input) {
  Suspicions found;
  for (const Trouble& trouble : input.readings.placement->troubles) {
    if (trouble.kind != input.kind) continue;
    Suspicion& suspicion =
        found.emplace_back(Suspicion{.message = trouble.message, .remedy = trouble.remedy});
    for (const PodView& pod : input.view.pods) {
      if (pod.name != trouble.pod || pod.namespace_name != trouble.namespace_name) continue;
      const auto container =
          std::ranges::find(pod.containers, trouble.container, &ContainerView::name);
      suspicion.pod = &pod;
      suspicion.container = container == pod.containers.end() ? nullptr : &*container;
    }
    // The kubelet may not be listing it.
    if (!trouble.pod.empty() && suspicion.container == nullptr)
      suspicion.message = trouble.namespace_name + '/' + trouble.pod + '/' + trouble.container +
                          ": " + suspicion.message;
  }
  return found;
}

}  // namespace berth
