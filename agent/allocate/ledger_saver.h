#pragma once

#include <optional>

#include "agent/allocate/context.h"

namespace berth::allocate {

// Has the ledger written whenever it has changed, one write at a time, and again after a failure.
// A slow or full disk never stops a placement: the ledger can be rebuilt from the cgroups.
class LedgerSaver {
 public:
  // These two are only for while Berth enforces.
  void advance(Context& context);
  // Writes what is unsaved without waiting for the write in progress, before the ledger is closed.
  void flush(Context& context);

  void take(const Context& context, const LedgerSaved& saved);
  // For when the file has vanished.
  void save_again() { saved_version_ = 0; }

  // Whether a write of this version, or of a later one, has finished, well or not.
  [[nodiscard]] bool has_tried(std::uint64_t version) const { return tried_version_ >= version; }
  // Whether the latest change has been tried, or has waited long enough for that.
  bool has_caught_up(Context& context);
  void report_slow_disk();
  [[nodiscard]] std::optional<Finding> finding() const;

 private:
  struct Write {
    Ticket ticket = 0;
    std::uint64_t version = 0;
    TimePoint began;
  };

  void start_write(Context& context);

  std::optional<Write> writing_;
  std::uint64_t tried_version_ = 0;
  std::uint64_t saved_version_ = 0;
  std::optional<TimePoint> behind_since_;
  TimePoint retry_at_;
  std::string error_;
};

}  // namespace berth::allocate
