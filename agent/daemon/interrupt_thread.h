#pragma once

#include <mutex>
#include <thread>

#include "agent/actuate/interrupt_actuator.h"
#include "agent/reconcile/reconciler.h"
#include "base/os/waiter.h"
#include "config/config.h"
#include "protos/berth.pb.h"

namespace berth {

// Runs the InterruptActuator, on a thread that starts when there is first something to do. It is
// apart from the other actuators since it needs neither the runtime nor a ledger, and since
// irqbalance may keep it waiting.
class InterruptThread {
 public:
  using OnReleased = std::function<void(const v1::ReleaseResponse&)>;

  InterruptThread(const Config& config, std::function<void(Observation)> deliver);

  // None of these blocks.
  void offer(const Config& config, const NodeState& node);
  // Gives back all masks and adds that to `so_far`. Unless it is a dry run, it steers no more until
  // resume().
  void release(v1::ReleaseResponse so_far, bool dry_run, OnReleased on_released);
  void resume();

 private:
  struct Release {
    v1::ReleaseResponse so_far;
    bool dry_run = false;
    OnReleased on_released;
  };

  void wake();  // Call it with mutex_ held.
  void run(const std::stop_token& stop);
  void steer(Desired desired, bool is_released);

  std::string state_dir_;
  std::function<void(Observation)> deliver_;
  Waiter waiter_;

  std::mutex mutex_;  // For all up to the thread's own.
  std::optional<Desired> desired_;
  std::vector<Release> releases_;
  bool is_released_ = false;  // The release's marker may not have reached the disk.

  // The thread's own.
  InterruptActuator actuator_;
  std::vector<InterruptMove> previewed_;

  std::jthread thread_;
};

// The same as a release, for when no agent runs.
void release_interrupts(const Config& config, bool dry_run, v1::ReleaseResponse& response);

}  // namespace berth
