#pragma once

#include <map>
#include <set>

#include "agent/reconcile/node_state.h"
#include "base/rate_limit.h"

namespace berth {

struct RefusalToExplain {
  RefusedPod pod;
  // The node when the pod came, and just after its refusal. The kubelet decided in between.
  Readings before;
  Readings after;
  std::uint64_t left_out = 0;  // Like refusals that have not been explained since the last.
};

// Follows the API source, and picks the kubelet's refusals that are worth explaining. It does no
// I/O and reads no clock.
class RefusalWatch {
 public:
  std::vector<RefusalToExplain> step(const NodeState& node, TimePoint now);
  // Of all refusals, by the kubelet's reason.
  [[nodiscard]] const std::map<std::string, std::uint64_t>& counts() const { return counts_; }

 private:
  struct Arrival {
    TimePoint time;
    Readings readings;
  };
  // A controller recreates a refused pod at once, and for ever.
  struct Repeats {
    RateLimit limit{3, std::chrono::minutes(10)};
    std::uint64_t left_out = 0;
  };

  void note_arrivals(const NodeState& node, TimePoint now);
  void note_refusal(const RefusedPod& pod, TimePoint now);

  Readings last_;
  std::set<std::string> refused_uids_;
  std::map<std::string, Arrival> arrivals_;  // By UID.
  std::map<std::string, Repeats> repeats_;   // By owner and reason.
  RateLimit limit_{10, std::chrono::seconds(30)};
  std::vector<std::pair<TimePoint, RefusalToExplain>> waiting_;  // For the kubelet's next list.
  std::map<std::string, std::uint64_t> counts_;
};

}  // namespace berth
