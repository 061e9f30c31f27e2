#pragma once

#include "model/kernel.h"
#include "protos/driver_facts.pb.h"

namespace berth {

facts::Gpus to_message(const GpuReading& reading);
GpuReading to_reading(const facts::Gpus& message);

}  // namespace berth
