#pragma once

#include <optional>
#include <string>
#include <vector>

#include "agent/allocate/context.h"
#include "agent/allocate/stopping_containers.h"

namespace berth::allocate {

// Decides when to connect to NRI. A plugin that connects while a container is being stopped makes
// the runtime hold up every pod start until that container has exited, and hanging up does not end
// the wait. So Berth connects only when it sees no such container, and keeps a connection that it
// has, also while it only observes.
class NriChannel {
 public:
  // `is_wanted` says that Berth would place new containers through NRI now.
  void advance(Context& context, bool is_wanted);
  void take(Context& context, const StopSignsFound& found);
  void connected(Context& context);
  void disconnected(Context& context, const absl::Status& cause);

  [[nodiscard]] const std::optional<Finding>& finding() const { return finding_; }

 private:
  enum class Stage : std::uint8_t { kIdle, kAwaitReads, kAwaitSigns, kConnecting, kConnected };

  void begin_attempt(Context& context);
  bool has_fresh_reads(Context& context) const;
  void try_again_in(Context& context, Duration delay, Finding obstacle);
  void count_stall(Context& context);
  void update_finding(Context& context, bool is_wanted);

  Stage stage_ = Stage::kIdle;
  TimePoint stage_began_;
  Ticket ticket_ = 0;
  std::optional<std::string> socket_setting_;  // Of the current attempt or connection.
  TimePoint next_attempt_;
  int failures_ = 0;
  bool lacks_socket_ = false;

  StoppingContainers stopping_;
  std::optional<TimePoint> waiting_since_;  // For containers to stop.
  std::optional<TimePoint> stall_counted_until_;

  std::optional<TimePoint> missed_since_;  // Since when it has been wanted, and not connected.
  std::optional<Finding> obstacle_;        // What the last attempt met.
  std::optional<Finding> finding_;
};

}  // namespace berth::allocate
