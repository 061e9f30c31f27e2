#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "agent/placement/gate.h"
#include "agent/placement/ledger_writer.h"
#include "agent/placement/placer.h"
#include "agent/placement/repairer.h"
#include "agent/placement/throttle_watch.h"
#include "agent/plugins/external/plugin_calls.h"
#include "agent/reconcile/reconciler.h"
#include "base/os/waiter.h"
#include "protos/berth.pb.h"

namespace berth {

// Makes the Placer's decisions real, on two threads that start when they are first needed. One
// answers NRI (enforcer_nri.cc). The other goes round: it adopts and releases by the runtime's
// lists (enforcer_survey.cc), reads each cgroup, and sends by CRI what differs (enforcer_round.cc).
// They take turns at the Placer, and neither calls the runtime while it has its turn.
class Enforcer final : private NriHandler {
 public:
  struct Links {
    std::function<void(Source)> request_read;  // These two must not block.
    std::function<void(Observation)> deliver;
    PluginHost* plugins = nullptr;
  };

  Enforcer(const HostRoot& root, Links links)
      : root_(root), links_(std::move(links)), gate_(root), runtime_(stop_.get_token()) {}
  Enforcer(const Enforcer&) = delete;
  Enforcer& operator=(const Enforcer&) = delete;
  // Leaves every pin as it is.
  ~Enforcer() override;

  static bool is_needed(const Config& config) {
    return config.mode != Mode::kObserve || config.repair;
  }

  // From the agent's loop. It does not block.
  void offer(std::shared_ptr<const Config> config, const NodeState& node);
  [[nodiscard]] PlacementStats stats() const;
  // Blocks until it is done.
  absl::StatusOr<v1::ReleaseResponse> release_all();

 private:
  // For each of the kubelet, external policies and the disk. The runtime waits 2 s in all.
  static constexpr Duration kLongestWait = std::chrono::milliseconds(250);

  struct Inputs {
    std::shared_ptr<const Config> config;
    NodeState node;

    // When the last good read of a source began.
    [[nodiscard]] TimePoint read_at(Source source) const;
    [[nodiscard]] bool is_up(Source source) const;
  };
  // A live container that the Placer does not know.
  using Stranger = std::pair<const RuntimePod*, const RuntimeContainer*>;
  struct PassedOver {
    TimePoint until;
    std::optional<Finding> trouble;
  };
  // A mutex alone lets the thread that has just released it take it again.
  class Turn {
   public:
    explicit Turn(Enforcer& owner) {
      const std::lock_guard queue(owner.queue_mutex_);
      lock_ = std::unique_lock(owner.placer_mutex_);
    }

   private:
    std::unique_lock<std::mutex> lock_;
  };

  [[nodiscard]] Inputs inputs() const;
  [[nodiscard]] std::optional<WallTime> nri_since() const;
  [[nodiscard]] std::unique_ptr<PluginCalls> plugin_calls(
      const Config& config, TimePoint deadline = TimePoint::max()) const;
  [[nodiscard]] std::optional<Arrival> arrive(RuntimeSpec container, const Inputs& in,
                                              TimePoint admitted, bool manages_memory);
  // These three need the turn.
  absl::Status refresh_engine(const Inputs& in, const KubeletGate::Verdict& verdict,
                              const std::vector<DeviceRef>& more);
  std::uint64_t save();
  void stand_down();

  void run_rounds();
  TimePoint round(const Inputs& in);
  [[nodiscard]] std::optional<Finding> prepare(const Inputs& in,
                                               const KubeletGate::Verdict& verdict);
  std::vector<Placement> load_ledger(const Config& config);
  absl::Status survey(const Inputs& in, const KubeletGate::Verdict& verdict,
                      const CgroupTree& tree);
  absl::StatusOr<std::optional<Arrival>> look_at(const Stranger& stranger, const Inputs& in,
                                                 bool manages_memory, const CgroupTree& tree);
  absl::StatusOr<std::vector<Arrival>> meet(std::vector<Stranger> strangers, const Inputs& in,
                                            const KubeletGate::Verdict& verdict,
                                            const CgroupTree& tree);
  void verify(const Inputs& in, const CgroupTree& tree);
  void choose_channel(const Inputs& in);
  void publish(const Inputs& in, std::vector<Finding> troubles, const absl::Status& status);
  void count_update(const absl::Status& result);

  void run_nri();
  void synchronise(const std::vector<RuntimeSpec>& containers) override;
  void connected() override;
  void pod_started(const std::string& uid) override;
  void pod_stopped(const std::string& sandbox_id) override;
  absl::StatusOr<Adjustment> create(const RuntimeSpec& container) override;
  void started(const std::string& container_id) override;
  void updated(const RuntimeSpec& container) override;
  void stopped(const std::string& container_id) override;

  HostRoot root_;
  Links links_;
  KubeletGate gate_;
  std::atomic<bool> stopping_ = false;
  std::stop_source stop_;

  mutable std::mutex inputs_mutex_;
  std::condition_variable inputs_changed_;
  Inputs inputs_;
  PlacementStats stats_;
  std::string nri_socket_;             // Empty while NRI is not to be used.
  Endpoint nri_runtime_;               // The CRI socket whose version allowed it.
  std::optional<WallTime> nri_since_;  // While it is connected.

  std::mutex queue_mutex_;
  std::mutex placer_mutex_;
  std::optional<Placer> placer_;  // Only while Berth may decide.
  Placer::Settings settings_;
  absl::Status engine_status_;
  qrm::Inventory inventory_;
  std::shared_ptr<const NodeView> inventory_view_;
  std::shared_ptr<const Config> inventory_config_;
  std::vector<DeviceRef> unlisted_offers_;  // Given to containers while the kubelet had no list.
  std::shared_ptr<LedgerWriter> writer_;
  std::uint64_t saved_version_ = 0;
  std::uint64_t saved_number_ = 0;

  // The rounds' own. A release takes the mutex to keep them out.
  std::mutex round_mutex_;
  RuntimeControl runtime_;
  Descriptor ledger_lock_;
  Repairer repairer_;
  ThrottleWatch throttle_watch_;
  std::vector<Finding> throttled_;
  std::optional<FileIdentity> versioned_socket_;
  bool nri_is_safe_ = false;
  std::optional<Finding> engine_trouble_;
  std::map<std::string, PassedOver> passed_over_;  // By container id.
  bool has_failures_ = false;
  // The view's revision, the Placer's version and the number of containers, when all were right.
  std::optional<std::array<std::uint64_t, 3>> all_right_at_;
  int rounds_of_verifying_ = 0;
  std::shared_ptr<const PlacementReading> published_;
  TimePoint first_round_ = Clock::now();
  std::atomic<bool> awaits_kubelet_ = false;
  Waiter waiter_;

  std::map<std::string, TimePoint> pods_started_;  // By UID. The NRI thread's own.
  std::atomic<bool> nri_missed_one_ = false;

  std::thread rounds_;
  std::thread nri_;
};

}  // namespace berth
