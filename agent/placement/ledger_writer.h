#pragma once

#include <absl/status/status.h>

#include <condition_variable>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "base/units.h"
#include "model/placement.h"

namespace berth {

// Writes the ledger on a thread of its own, so that a slow or full disk holds nobody up for long.
// It tries again each second until the latest has been written.
class LedgerWriter {
 public:
  explicit LedgerWriter(std::string path)
      : path_(std::move(path)), thread_([this](const std::stop_token& stop) { run(stop); }) {}

  // Replaces one that is still waiting. Returns its number.
  std::uint64_t submit(PlacementReading ledger);
  // Returns when that one, or a later one, has been written or has failed, or at the deadline.
  void wait(std::uint64_t number, TimePoint deadline);
  // Why the disk is behind. Empty if it is not.
  [[nodiscard]] std::string trouble() const;

 private:
  void run(const std::stop_token& stop);

  std::string path_;
  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::optional<PlacementReading> waiting_;
  std::uint64_t submitted_ = 0;
  std::uint64_t tried_ = 0;
  std::string trouble_;
  std::jthread thread_;
};

}  // namespace berth
