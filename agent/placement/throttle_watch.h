#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/units.h"
#include "model/kernel.h"
#include "model/placement.h"
#include "providers/cgroup/cgroup_tree.h"

namespace berth {

// Finds dedicated containers that are still throttled. Their own quota is lifted, but their pod's
// is the kubelet's, and neither NRI nor CRI can reach it.
class ThrottleWatch {
 public:
  std::vector<Finding> check(const std::vector<Placement>& placements, const CgroupTree& tree,
                             TimePoint now);

 private:
  struct Sample {
    Throttling counts;
    TimePoint taken;
    TimePoint report_until;
  };

  std::map<std::string, Sample> samples_;  // By cgroup.
};

}  // namespace berth
