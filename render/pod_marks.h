#pragma once

// The letter that stands for a pod in `berth status`. The node map's script has the same rule.

#include <map>
#include <string>

#include "protos/berth.pb.h"

namespace berth::render {

inline constexpr char kMarkOfOtherPods = '*';

std::string pod_key(const v1::Pod& pod);

// By pod_key(), for the pods that hold something. A mark comes from the pod's name, so it changes
// only if another pod wants the same one. Pods with CPUs choose first, and there are 62 marks.
std::map<std::string, char> pod_marks(const v1::Node& node);

}  // namespace berth::render
