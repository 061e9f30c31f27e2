#include "agent/reconcile/checks/check.h"

namespace berth {

Suspicions find_device_offer_refused(const CheckInput& input) {
  Suspicions found;
  for (const std::string& refusal : input.readings.device_plugin->refusals) {
    found.push_back(
        {.message = refusal,
         .remedy =
             "Remove the other plugin and let its pods end, or narrow the resource in the config's "
             "devices. Berth offers a device five minutes after another last had it."});
  }
  return found;
}

}  // namespace berth
