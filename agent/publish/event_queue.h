#pragma once

#include <map>
#include <optional>
#include <string>

#include "agent/reconcile/node_view.h"
#include "base/rate_limit.h"

namespace berth::publish {

// Decides which finding becomes an Event, and when. No I/O or clock.
class EventQueue {
 public:
  static constexpr int kBurst = 10;
  static constexpr Duration kSpacing = std::chrono::seconds(30);
  // How long the API server keeps an Event by default.
  static constexpr Duration kMemory = std::chrono::hours(1);

  struct Entry {
    const Finding* finding = nullptr;
    const PodView* pod = nullptr;
    std::string key;  // The same for every finding of this kind about this container.
  };

  // The next finding to post as an Event: the most severe open finding about a pod that has not
  // been posted, among those that the API server has refused least often. With
  // `runtime_reports_uids`, a pod's findings wait until the runtime has reported its UID.
  std::optional<Entry> next(const NodeView& view, TimePoint now, bool runtime_reports_uids = false);
  [[nodiscard]] TimePoint allowed_from() const { return budget_.allowed_from(); }
  void mark_posted(const Entry& entry, TimePoint now);
  void refused(const Entry& entry) { ++refusals_[entry.key]; }

 private:
  struct Posted {
    TimePoint time;
    std::string pod;
    bool open = true;
  };

  std::map<std::string, Posted> posted_;  // By Entry::key, as is refusals_.
  std::map<std::string, int> refusals_;
  RateLimit budget_{kBurst, kSpacing};
};

}  // namespace berth::publish
