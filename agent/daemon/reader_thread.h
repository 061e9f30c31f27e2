#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>

#include "agent/daemon/source_reader.h"
#include "agent/serve/view_store.h"
#include "base/os/waiter.h"

namespace berth {

// Reads one source on a thread of its own, so that its hanging stalls nothing else.
class ReaderThread {
 public:
  // `deliver` is called on that thread.
  ReaderThread(SourceReader reader, const ViewStore& views,
               std::function<void(Observation)> deliver);
  ReaderThread(const ReaderThread&) = delete;
  ReaderThread& operator=(const ReaderThread&) = delete;
  // Waits for the read in progress.
  ~ReaderThread();

  // The thread starts when a config first has the source on.
  void configure(std::shared_ptr<const Config> config);
  // Asks for a read that begins at or after `time`. Never blocks.
  void want(TimePoint time);
  void request_stop();
  [[nodiscard]] const SourceReader& reader() const { return reader_; }

 private:
  void run();
  // Returns the config to read with, or null when it is time to stop.
  std::shared_ptr<const Config> wait_until_due(TimePoint& began);

  SourceReader reader_;
  const ViewStore* views_;
  std::function<void(Observation)> deliver_;
  Waiter waiter_;
  std::atomic<bool> stopping_ = false;

  std::mutex mutex_;
  std::shared_ptr<const Config> config_;
  Schedule schedule_;
  std::thread thread_;
};

}  // namespace berth
