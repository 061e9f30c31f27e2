#pragma once

// Converts GpuDetails, the only message that both the node API and stored readings use.

#include "model/device.h"
#include "protos/berth.pb.h"

namespace berth {

v1::Gpu to_message(const GpuDetails& details);
GpuDetails to_details(const v1::Gpu& message);

}  // namespace berth
