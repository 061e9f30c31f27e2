#include "agent/daemon/reader_thread.h"

#include <random>

#include "base/os/threads.h"

namespace berth {

void ReaderThread::configure(std::shared_ptr<const Config> config) {
  const std::lock_guard lock(mutex_);
  config_ = std::move(config);
  schedule_.reset_backoff();
  schedule_.want(Clock::now());
  if (!thread_.joinable() && spec_->enabled(*config_))
    thread_ = start_thread("berth-" + std::string(name_of(spec_->source)),
                           [this](const std::stop_token& stop) { run(stop); });
  waiter_.wake();
}

void ReaderThread::want(TimePoint time) {
  const std::lock_guard lock(mutex_);
  if (!config_) return;
  const PollTiming timing = spec_->timing(*config_);
  const TimePoint before = schedule_.next(timing);
  schedule_.want(time);
  if (schedule_.next(timing) < before) waiter_.wake();
}

void ReaderThread::follow(const NodeView& view) {
  const auto has_changed = [](const std::string& question, std::size_t& last_hash) {
    const std::size_t hash = std::hash<std::string>()(question);
    return std::exchange(last_hash, hash) != hash;
  };
  if (has_changed(spec_->question(view), question_hash_)) want(Clock::now());
  if (!has_changed(spec_->partial_question(view), partial_question_hash_)) return;
  const std::lock_guard lock(mutex_);
  schedule_.want_partial();
  waiter_.wake();
}

std::optional<ReaderThread::DueRead> ReaderThread::wait_until_due(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    const SourceChange change = reader_.take_change();
    std::unique_lock lock(mutex_);
    const TimePoint began = Clock::now();
    if (change == SourceChange::kRestarted) schedule_.reset_backoff();
    if (change != SourceChange::kNone) schedule_.want(began);
    const PollTiming timing = spec_->timing(*config_);
    const bool enabled = spec_->enabled(*config_);
    const TimePoint due = enabled ? schedule_.next(timing) : TimePoint::max();
    if (due <= began) {
      const bool is_partial = schedule_.is_partial(timing, began);
      schedule_.began(timing, began);
      return DueRead{.config = config_, .began = began, .is_partial = is_partial};
    }
    lock.unlock();
    if (!enabled) reader_.switch_off();
    waiter_.wait_until(stop, due, {reader_.descriptor});
  }
  return std::nullopt;
}

void ReaderThread::run(const std::stop_token& stop) {
  std::minstd_rand random(std::random_device{}());
  while (const auto due = wait_until_due(stop)) {
    const auto view = views_->latest()->node.view;
    Observation observation = observe(
        *spec_, reader_,
        {.config = *due->config, .view = *view, .stop = stop, .is_partial = due->is_partial},
        due->began);
    {
      const std::lock_guard lock(mutex_);
      // A source that gave a reading, if not a whole one, is worth asking again on time.
      schedule_.ended(has_reading(observation.readings, spec_->source),
                      std::uniform_real_distribution()(random), Clock::now());
    }
    deliver_(std::move(observation));
  }
}

}  // namespace berth
