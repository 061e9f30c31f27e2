#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <thread>

#include "agent/daemon/sources.h"
#include "agent/serve/view_store.h"
#include "base/os/waiter.h"

namespace berth {

// Reads one source on a thread of its own, so that its hanging stalls nothing else. The destructor
// waits for the read in progress.
class ReaderThread {
 public:
  // `deliver` is called on that thread.
  ReaderThread(const SourceSpec& spec, const Config& config, const ViewStore& views,
               std::function<void(Observation)> deliver)
      : spec_(&spec),
        reader_(spec.make_reader(config)),
        views_(&views),
        deliver_(std::move(deliver)) {}

  // Reads on the caller's thread. Only before configure().
  [[nodiscard]] Observation read_now(const ReadInput& input) const {
    return observe(*spec_, reader_, input, Clock::now());
  }
  // The thread starts when a config first has the source on.
  void configure(std::shared_ptr<const Config> config);
  // Asks for a read that begins at or after `time`. From any thread; never blocks.
  void want(TimePoint time);
  // Asks for a read if what the reader takes from the view has changed.
  void follow(const NodeView& view);
  void request_stop() { thread_.request_stop(); }

 private:
  struct DueRead {
    std::shared_ptr<const Config> config;
    TimePoint began;
    bool is_partial = false;
  };

  void run(const std::stop_token& stop);
  // Nothing when it is time to stop.
  std::optional<DueRead> wait_until_due(const std::stop_token& stop);

  const SourceSpec* spec_;
  SourceReader reader_;
  const ViewStore* views_;
  std::function<void(Observation)> deliver_;
  std::size_t question_hash_ = std::hash<std::string>()("");
  std::size_t partial_question_hash_ = question_hash_;
  Waiter waiter_;

  std::mutex mutex_;  // For the next two.
  std::shared_ptr<const Config> config_;
  Schedule schedule_;

  std::jthread thread_;
};

}  // namespace berth
