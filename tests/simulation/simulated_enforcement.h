#pragma once

#include <functional>
#include <map>
#include <optional>

#include "agent/actuate/actuators.h"
#include "agent/allocate/allocator.h"
#include "tests/simulation/world.h"

namespace berth::test {

// What is in state_dir, which outlives an agent.
struct SimulatedDisk {
  std::optional<std::vector<Placement>> ledger;
  bool is_released = false;
};

// The real Allocator and actuators of one run of the agent. Only their effects are simulated: each
// takes time on the simulation's clock, and some fail, hang or are lost.
class SimulatedEnforcement final : private ContainerControl {
 public:
  struct Hooks {
    std::function<void(const allocate::PublishPlacements&)> published;
    std::function<void(const allocate::Allocator&)> stepped;
  };

  SimulatedEnforcement(World& world, SimulatedDisk& disk, Dice& dice, TimePoint& now, Hooks hooks)
      : world_(&world), disk_(&disk), dice_(&dice), now_(&now), hooks_(std::move(hooks)) {}

  void post(allocate::Event event);
  // Moves the clock to `end`, through all that is due until then.
  void run_until(TimePoint end);

  [[nodiscard]] bool has_nri() const { return nri_connected_; }
  void drop_nri();
  [[nodiscard]] const allocate::Allocator& allocator() const { return allocator_; }
  // As an update through NRI or CRI would, unless it is lost.
  void update_container(const Update& update);

  bool healthy = false;  // While it is true, no new fault begins.

 private:
  enum class Queue : std::uint8_t { kInspector, kRuntime, kDisk };

  static void perform(const allocate::Reply& reply) { reply.send(); }
  void perform(const allocate::InspectNode& request);
  void perform(const allocate::DescribeContainers& request);
  void perform(const allocate::SyncStateDir& request);
  void perform(const allocate::SaveLedger& request);
  void perform(const allocate::Actuate& order) {
    actuators_.set_desired(order.desired, order.is_calm);
  }
  void perform(const allocate::PauseActuators& /*pause*/) { actuators_.pause(); }
  void perform(const allocate::FindStopSigns& request);
  void perform(const allocate::ConnectNri& request);
  void perform(const allocate::DisconnectNri& /*request*/) { drop_nri(); }
  void perform(const allocate::PublishPlacements& placements) const {
    hooks_.published(placements);
  }
  // The sources are read without pause, and there are no external policies.
  void perform(const allocate::ReadSource& /*read*/) {}
  void perform(const allocate::AskPolicy& /*question*/) {}
  void perform(const allocate::RemovePodFromPolicy& /*pod*/) {}
  // Nor is there a device plugin, or a history.
  void perform(const allocate::OfferCpuTokens& /*offer*/) {}
  void perform(const allocate::Audit& /*audit*/) {}

  std::optional<Pin> read_pin(const std::string& cgroup) override;
  std::optional<std::int64_t> read_quota(const std::string& cgroup) override {
    return read_pin(cgroup).value_or(Pin()).quota;
  }
  std::optional<std::uint64_t> read_memory_limit(const std::string& /*cgroup*/) override {
    return {};
  }
  std::optional<Throttling> read_throttling(const std::string& /*cgroup*/) override { return {}; }
  absl::Status connect(const std::string& /*runtime_socket*/) override { return absl::OkStatus(); }
  void start_update(const Update& update, const std::string& cgroup, const Pin& before) override;
  std::vector<FinishedUpdate> take_finished_updates() override {
    return std::exchange(finished_, {});
  }

  bool has_fault(int percent) { return !healthy && dice_->chance(percent); }
  // Posts what `work` returns, after the queue's earlier work and a delay of its own.
  void enqueue(Queue queue, std::function<allocate::Event()> work);
  void run_actuators();

  World* world_;
  SimulatedDisk* disk_;
  Dice* dice_;
  TimePoint* now_;
  Hooks hooks_;

  allocate::Allocator allocator_;
  Actuators actuators_{*this};
  std::multimap<TimePoint, std::function<void()>> timeline_;
  std::map<Queue, TimePoint> busy_until_;
  std::vector<FinishedUpdate> finished_;
  bool nri_connected_ = false;
};

// What is empty in `change` stays as it is.
void overlay_pin(const Pin& change, TruePod& pod);

}  // namespace berth::test
