#pragma once

#include "qrm/engine.h"

namespace berth {

// For an admitted pod with a container that asks for whole CPUs and gets none of its own: why, and
// what to change. Otherwise empty. Each sentence starts with a space.
std::string why_no_exclusive_cpus(const PodSpec& pod, const qrm::Decision& decision,
                                  const qrm::Section& section);

}  // namespace berth
