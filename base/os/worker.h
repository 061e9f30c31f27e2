#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <limits>
#include <mutex>
#include <string>
#include <thread>

namespace berth {

// Runs jobs that may block, in order, on a thread that starts with the first of them. A job that
// throws does not affect the next.
class Worker {
 public:
  explicit Worker(std::string name,
                  std::size_t most_waiting = std::numeric_limits<std::size_t>::max())
      : name_(std::move(name)), most_waiting_(most_waiting) {}

  // From any thread. False if too many are waiting. The destructor waits for those it has taken.
  bool submit(std::function<void()> job);

 private:
  void run(const std::stop_token& stop);

  std::string name_;
  std::size_t most_waiting_;
  std::mutex mutex_;
  std::condition_variable_any submitted_;
  std::deque<std::function<void()>> jobs_;
  std::jthread thread_;
};

}  // namespace berth
