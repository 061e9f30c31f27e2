#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <thread>

#include "agent/allocate/allocator.h"
#include "agent/daemon/effect_runner.h"
#include "protos/berth.pb.h"

namespace berth {

// Steps the Allocator with each event and at each deadline, and hands its effects to an
// EffectRunner. The thread starts when there is first something to decide.
class AllocatorThread {
 public:
  using OnReleased = std::function<void(const absl::StatusOr<v1::ReleaseResponse>&)>;
  using OnResumed = std::function<void(const absl::StatusOr<v1::ResumeResponse>&)>;

  // `config` is as for EffectRunner.
  AllocatorThread(const Config& config, AllocatorLinks links);
  AllocatorThread(const AllocatorThread&) = delete;
  AllocatorThread& operator=(const AllocatorThread&) = delete;
  // Leaves every pin as it is.
  ~AllocatorThread();

  // These are for any thread, and do not block. offer() must be the first.
  void offer(std::shared_ptr<const Config> config, const NodeState& node);
  void post(allocate::Event event);
  void release(const v1::PodSelection& pods, bool dry_run, OnReleased on_released);
  void resume(const v1::PodSelection& pods, OnResumed on_resumed);
  [[nodiscard]] PlacementStats stats() const;

 private:
  void wake();  // Call with mutex_ held.
  void run(const std::stop_token& stop);
  void step(allocate::Event event, const std::shared_ptr<const Config>& config);

  mutable std::mutex mutex_;  // For all up to the waiter.
  std::shared_ptr<const Config> config_;
  std::optional<allocate::NodeChanged> latest_node_;  // Unless the Allocator has had it.
  std::deque<allocate::Event> inbox_;
  PlacementStats stats_;
  bool started_ = false;
  bool had_work_ = false;
  bool has_been_released_ = false;  // A release goes on in any mode.
  Waiter waiter_;

  allocate::Allocator allocator_;
  EffectRunner effects_;
  std::jthread thread_;
};

// `berth release` where no agent runs: the same Allocator and actuators, for one release.
absl::StatusOr<v1::ReleaseResponse> release_without_agent(Config config, const NodeState& node,
                                                          const v1::PodSelection& pods = {},
                                                          bool dry_run = false);

}  // namespace berth
