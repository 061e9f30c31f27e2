#pragma once

// What a plan must say of the kubelet itself, besides what it decides. Each is a whole sentence.

#include "agent/plan/kubelet_model.h"

namespace berth {

// Why a kubelet with the what-if's settings would not start.
std::vector<std::string> startup_failures(const KubeletModel& kubelet, const Topology& topology);
// The checkpoints that must be deleted before it would.
std::vector<std::string> checkpoints_in_the_way(const KubeletModel& kubelet, const NodeState& node);

// Empty unless the kubelet's Topology Manager would take very long over the pod.
std::string slow_admission(const KubeletModel& kubelet, const qrm::Machine& machine,
                           const PodSpec& pod);
// Empty unless the machine's cores differ in width, which the CPU manager misjudges.
std::string unequal_cores(const Topology& topology);

}  // namespace berth
