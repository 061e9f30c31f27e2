#pragma once

// GetPreferredAllocation: chooses which of the available device ids the kubelet should take.

#include "model/gpu_requests.h"
#include "qrm/state.h"

namespace berth::qrm {

struct DeviceRequest {
  Units available;  // Of one resource.
  Units required;
  std::size_t count = 0;
};

// The required units and then the best others: `count` in all, unless too few are available. No
// device gives a second share while another could give its first.
Units prefer_devices(const Machine& machine, const State& state, const DeviceRequest& request,
                     Preference preference);

}  // namespace berth::qrm
