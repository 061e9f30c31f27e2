#include "base/os/worker.h"

#include "base/os/threads.h"

namespace berth {

bool Worker::submit(std::function<void()> job) {
  {
    const std::lock_guard lock(mutex_);
    if (jobs_.size() >= most_waiting_) return false;
    if (!thread_.joinable())
      thread_ = start_thread(name_, [this](const std::stop_token& stop) { run(stop); });
    jobs_.push_back(std::move(job));
  }
  submitted_.notify_one();
  return true;
}

void Worker::run(const std::stop_token& stop) {
  while (true) {
    std::unique_lock lock(mutex_);
    if (!submitted_.wait(lock, stop, [this] { return !jobs_.empty(); })) return;
    const std::function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    catch_exceptions(name_, job).IgnoreError();
  }
}

}  // namespace berth
