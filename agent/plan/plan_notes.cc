#include "agent/plan/plan_notes.h"

#include <fmt/format.h>

#include "base/text.h"

namespace berth {

void PlanNotes::add(const std::string& note) {
  if (pods_.try_emplace(note).second) texts_.push_back(note);
}

void PlanNotes::add_caveat(const std::string& note) {
  add(note);
  caveats_.insert(note);
}

void PlanNotes::add_not_judged(const std::string& what, const std::string& pod) {
  add_caveat(what);
  pods_[what].push_back(pod);
}

void PlanNotes::write_to(v1::PlanResponse& response) const {
  response.set_approximate(!caveats_.empty());
  for (const std::string& text : texts_) {
    const std::vector<std::string>& pods = pods_.at(text);
    if (pods.empty() && caveats_.contains(text)) response.add_caveats(printable(text));
    response.add_notes(printable(
        pods.empty() ? text : fmt::format("Not judged for {}: {}.", name_some(pods), text)));
  }
}

}  // namespace berth
