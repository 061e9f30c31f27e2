#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "model/id_set.h"

namespace berth {

struct NoiseTarget {
  std::string name;  // As in NoiseReading.
  CpuSet cpus;
  std::string cgroup;             // Empty if it is unknown.
  std::set<std::string> devices;  // The PCI addresses of those that it holds.
};

// What to measure.
struct NoiseQuestion {
  std::vector<NoiseTarget> targets;
  // Of all pods and containers, by UID and by id: for naming one that intrudes.
  std::map<std::string, std::string> names;
  double least_lost_share = 0;  // From this loss on, the cause is looked for.
};

}  // namespace berth
