#include "agent/daemon/reader_thread.h"

#include <random>

namespace berth {

ReaderThread::ReaderThread(SourceReader reader, const ViewStore& views,
                           std::function<void(Observation)> deliver)
    : reader_(std::move(reader)), views_(&views), deliver_(std::move(deliver)) {}

ReaderThread::~ReaderThread() {
  request_stop();
  if (thread_.joinable()) thread_.join();
}

void ReaderThread::configure(std::shared_ptr<const Config> config) {
  const std::lock_guard lock(mutex_);
  config_ = std::move(config);
  schedule_.reset_backoff();
  schedule_.want(Clock::now());
  if (!thread_.joinable() && reader_.enabled(*config_)) thread_ = std::thread([this] { run(); });
  waiter_.wake();
}

void ReaderThread::want(TimePoint time) {
  const std::lock_guard lock(mutex_);
  if (!config_) return;
  const PollTiming timing = reader_.timing(*config_);
  const TimePoint before = schedule_.next(timing);
  schedule_.want(time);
  if (schedule_.next(timing) < before) waiter_.wake();
}

void ReaderThread::request_stop() {
  stopping_ = true;
  waiter_.wake();
}

std::shared_ptr<const Config> ReaderThread::wait_until_due(TimePoint& began) {
  while (!stopping_) {
    const SourceChange change = reader_.change();
    std::unique_lock lock(mutex_);
    began = Clock::now();
    if (change == SourceChange::kRestarted) schedule_.reset_backoff();
    if (change != SourceChange::kNone) schedule_.want(began);
    const PollTiming timing = reader_.timing(*config_);
    const TimePoint due = reader_.enabled(*config_) ? schedule_.next(timing) : TimePoint::max();
    if (due <= began) {
      schedule_.began(timing, began);
      return config_;
    }
    lock.unlock();
    waiter_.wait_until(due, {reader_.descriptor});
  }
  return nullptr;
}

void ReaderThread::run() {
  ::pthread_setname_np(::pthread_self(), ("berth-" + std::string(name_of(reader_.source))).c_str());
  std::minstd_rand random(std::random_device{}());
  TimePoint began;
  while (const auto config = wait_until_due(began)) {
    const auto view = views_->latest()->node.view;
    Observation observation = reader_.observe(
        {.config = *config, .view = *view, .interrupted = [this] { return stopping_.load(); }},
        began);
    {
      const std::lock_guard lock(mutex_);
      // A source that gave a reading, if not a whole one, is worth asking again on time.
      schedule_.ended(has_reading(observation.readings, reader_.source),
                      std::uniform_real_distribution()(random), Clock::now());
    }
    deliver_(std::move(observation));
  }
}

}  // namespace berth
