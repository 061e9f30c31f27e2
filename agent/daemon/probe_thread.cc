#include "agent/daemon/probe_thread.h"

#include <random>

namespace berth {

ProbeThread::ProbeThread(Probe probe, const Board& board, std::function<void(Observation)> deliver)
    : probe_(std::move(probe)), board_(&board), deliver_(std::move(deliver)) {}

ProbeThread::~ProbeThread() {
  request_stop();
  if (thread_.joinable()) thread_.join();
}

void ProbeThread::configure(std::shared_ptr<const Config> config) {
  const std::lock_guard lock(mutex_);
  config_ = std::move(config);
  schedule_.forgive();
  schedule_.want(Clock::now());
  if (!thread_.joinable() && probe_.enabled(*config_)) thread_ = std::thread([this] { run(); });
  waiter_.wake();
}

void ProbeThread::want(TimePoint time) {
  const std::lock_guard lock(mutex_);
  if (!config_) return;
  const Pace pace = probe_.pace(*config_);
  const TimePoint before = schedule_.next(pace);
  schedule_.want(time);
  if (schedule_.next(pace) < before) waiter_.wake();
}

void ProbeThread::request_stop() {
  stopping_ = true;
  waiter_.wake();
}

std::shared_ptr<const Config> ProbeThread::wait_for_turn(TimePoint& began) {
  while (!stopping_) {
    const News news = probe_.news();
    std::unique_lock lock(mutex_);
    began = Clock::now();
    if (news == News::kRestarted) schedule_.forgive();
    if (news != News::kNone) schedule_.want(began);
    const Pace pace = probe_.pace(*config_);
    const TimePoint due = probe_.enabled(*config_) ? schedule_.next(pace) : TimePoint::max();
    if (due <= began) {
      schedule_.began(pace, began);
      return config_;
    }
    lock.unlock();
    waiter_.wait_until(due, {probe_.descriptor});
  }
  return nullptr;
}

void ProbeThread::run() {
  ::pthread_setname_np(::pthread_self(), ("berth-" + std::string(name_of(probe_.source))).c_str());
  std::minstd_rand random(std::random_device{}());
  TimePoint began;
  while (const auto config = wait_for_turn(began)) {
    const auto view = board_->latest()->node.view;
    Observation observation = probe_.observe(
        {.config = *config, .view = *view, .interrupted = [this] { return stopping_.load(); }},
        began);
    {
      const std::lock_guard lock(mutex_);
      // A source that gave a reading, if not a whole one, is worth asking again on time.
      schedule_.ended(has_reading(observation.readings, probe_.source),
                      std::uniform_real_distribution()(random), Clock::now());
    }
    deliver_(std::move(observation));
  }
}

}  // namespace berth
