#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>

#include "agent/daemon/probe.h"
#include "agent/serve/board.h"
#include "base/os/waiter.h"

namespace berth {

// Reads one source on a thread of its own, so that its hanging stalls nothing else.
class ProbeThread {
 public:
  // `deliver` is called on that thread.
  ProbeThread(Probe probe, const Board& board, std::function<void(Observation)> deliver);
  ProbeThread(const ProbeThread&) = delete;
  ProbeThread& operator=(const ProbeThread&) = delete;
  // Waits for the read in progress.
  ~ProbeThread();

  // The thread starts when a config first has the source on.
  void configure(std::shared_ptr<const Config> config);
  // Asks for a read that begins at or after `time`. Never blocks.
  void want(TimePoint time);
  void request_stop();
  [[nodiscard]] const Probe& probe() const { return probe_; }

 private:
  void run();
  // Returns the config to read with, or null when it is time to stop.
  std::shared_ptr<const Config> wait_for_turn(TimePoint& began);

  Probe probe_;
  const Board* board_;
  std::function<void(Observation)> deliver_;
  Waiter waiter_;
  std::atomic<bool> stopping_ = false;

  std::mutex mutex_;
  std::shared_ptr<const Config> config_;
  Schedule schedule_;
  std::thread thread_;
};

}  // namespace berth
