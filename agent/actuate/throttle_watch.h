#pragma once

#include <map>
#include <string>
#include <vector>

#include "agent/actuate/container_control.h"
#include "base/units.h"
#include "model/desired.h"

namespace berth {

// Finds dedicated containers that are still throttled. Their own quota is lifted, but their pod's
// is the kubelet's, and neither NRI nor CRI can reach it.
class ThrottleWatch {
 public:
  void check(const std::vector<DesiredCpuset>& cpusets, ContainerControl& control, TimePoint now,
             std::vector<Finding>& findings);

 private:
  struct Sample {
    Throttling counts;
    TimePoint taken;
    TimePoint next_read;
    TimePoint report_until;
  };

  std::map<std::string, Sample> samples_;  // By cgroup.
};

}  // namespace berth
