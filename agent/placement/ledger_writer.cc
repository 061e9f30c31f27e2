#include "agent/placement/ledger_writer.h"

#include "base/status.h"
#include "providers/ledger/ledger.h"

namespace berth {

std::uint64_t LedgerWriter::submit(PlacementReading ledger) {
  const std::lock_guard lock(mutex_);
  waiting_ = std::move(ledger);
  changed_.notify_all();
  return ++submitted_;
}

void LedgerWriter::wait(std::uint64_t number, TimePoint deadline) {
  std::unique_lock lock(mutex_);
  if (!changed_.wait_until(lock, deadline, [&] { return tried_ >= number; }) && trouble_.empty())
    trouble_ = path_ + ": the disk is too slow";
}

std::string LedgerWriter::trouble() const {
  const std::lock_guard lock(mutex_);
  return trouble_;
}

void LedgerWriter::run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  // One that is waiting is still written after a stop.
  while (changed_.wait(lock, stop, [&] { return waiting_.has_value(); })) {
    PlacementReading ledger = *std::exchange(waiting_, std::nullopt);
    const std::uint64_t number = submitted_;
    lock.unlock();
    const absl::Status status = write_ledger(path_, ledger);
    lock.lock();
    tried_ = number;
    if (!status.ok() || number == submitted_) trouble_ = message_of(status);
    changed_.notify_all();
    if (status.ok()) continue;
    changed_.wait_for(lock, stop, std::chrono::seconds(1), [&] { return waiting_.has_value(); });
    if (!waiting_ && !stop.stop_requested()) waiting_ = std::move(ledger);
  }
}

}  // namespace berth
