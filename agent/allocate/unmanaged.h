#pragma once

// Which containers Berth leaves alone: those whose work does not run in a cgroup of their own, and
// those whose cpuset something else has set.

#include <deque>
#include <map>
#include <string>

#include "agent/allocate/container_request.h"
#include "agent/allocate/ledger.h"

namespace berth::allocate {

class UnmanagedFilter {
 public:
  // For a container that is being created: whether it must start with no adjustment. If it then
  // turns out to be manageable, Adoption pins it through CRI.
  bool holds_back(Ledger& ledger, const ContainerRequest& request, TimePoint now);
  // For a container that is there already: whether its cpuset is foreign. If so, the ledger has
  // recorded that. `may_predate_ledger` says that an earlier run of Berth may have pinned it.
  bool finds_foreign_cpuset(Ledger& ledger, const ContainerRequest& request, TimePoint listed_at,
                            bool may_predate_ledger) const;

  // Its RuntimeClass's handler. CRI-O tells that only through NRI.
  [[nodiscard]] std::string handler_of(const RuntimeSpec& container) const;
  // Notes whether a running container of this handler has a cgroup with processes in it.
  void saw_cgroup(const std::string& handler, bool has_cgroup);

 private:
  struct HeldBack {
    std::string container_id;
    std::string handler;
    bool suspects_later_plugin = false;
  };

  [[nodiscard]] bool runs_in_own_cgroups(const std::string& handler) const;
  [[nodiscard]] const HeldBack* find_held_back(const RuntimeSpec& container) const;

  std::deque<HeldBack> held_back_;  // The latest ones, newest first.
  // By handler: whether any of its containers has been seen in a cgroup of its own.
  std::map<std::string, bool> has_cgroups_;
};

Finding sandboxed_finding(ContainerRef container, const std::string& handler);
Finding no_cgroup_finding(ContainerRef container);
Finding foreign_cpuset_finding(const ForeignCpuset& foreign);

}  // namespace berth::allocate
