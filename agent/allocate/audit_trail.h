#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "agent/allocate/context.h"

namespace berth::allocate {

// Emits an Audit for each change that Berth makes to a container or a pool, and when enforcing is
// held up or goes on. The members of a pool have no entries of their own when it changes.
class AuditTrail {
 public:
  // Call it when a ledger has been opened.
  void start(const Context& context);
  // The moves that the ledger has noted, and the changes of its pools.
  void follow_ledger(Context& context);
  // `obstacle` is why Berth is not enforcing although its mode is enforce, if there is one.
  void follow_gate(Context& context, const std::optional<Finding>& obstacle);
  // What the actuators change by themselves: drift, and the pins that a release undoes.
  void take(Context& context, const Outcomes& outcomes);

 private:
  struct PinInForce {
    Pin pin;
    std::uint64_t generation = 0;
  };

  void follow_pools(Context& context);
  void take_undo(Context& context, const Outcomes& outcomes);

  std::uint64_t ledger_version_ = 0;
  qrm::Pools pools_;
  std::set<std::string> holders_;  // The names of the containers that have exclusive CPUs.
  bool is_held_up_ = false;
  // These three go by container id.
  std::map<std::string, PinInForce> in_force_;
  std::set<std::string> repairing_;
  std::set<std::string> undoing_;
};

}  // namespace berth::allocate
