#pragma once

#include <map>

#include "agent/allocate/context.h"

namespace berth::allocate {

// Tells the kubelet which CPU tokens it may give out: on each NUMA node, one for each CPU that is
// neither taken nor promised. It works in every mode, since a pod that requests tokens fails for
// good on a node that lacks them.
class CpuTokenOffer {
 public:
  // Answers the kubelet's Allocate. It fails if the CPUs have gone since the kubelet got the list.
  static void allocate(Context& context, const AllocateCpuTokens& call);
  // Sends the list if it has changed.
  void advance(Context& context);

 private:
  std::map<CpuToken, bool> health_;
};

}  // namespace berth::allocate
