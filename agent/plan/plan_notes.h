#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "protos/plan.pb.h"

namespace berth {

// Collects a plan's notes, each once, in the order in which they first came up.
class PlanNotes {
 public:
  void add(const std::string& note);
  // A note that makes the plan approximate.
  void add_caveat(const std::string& note);
  // `what` is a phrase such as "its node selector". Pods with the same one share a note.
  void add_not_judged(const std::string& what, const std::string& pod);

  void write_to(v1::PlanResponse& response) const;

 private:
  std::vector<std::string> texts_;
  std::map<std::string, std::vector<std::string>> pods_;  // By text. Empty for a plain note.
  std::set<std::string> caveats_;
};

}  // namespace berth
