#include "tests/simulation/simulation.h"

#include <fmt/format.h>

#include <algorithm>

#include "agent/placement/placer.h"
#include "providers/ledger/ledger.h"
#include "tests/simulation/invariants.h"
#include "tests/simulation/sources.h"
#include "tests/support/agent.h"

namespace berth::test {
namespace {

constexpr std::array kPolicies = {"", "closest", "pools", "static"};

void overlay_pin(const Pin& change, Pin& cgroup) {
  if (!change.cpus.empty()) cgroup.cpus = change.cpus;
  if (!change.mems.empty()) cgroup.mems = change.mems;
}

class Simulation {
 public:
  explicit Simulation(unsigned seed)
      : dice_(seed),
        policy_(kPolicies.at(seed % 4)),
        world_({.cores_per_l3 = 8, .gpus_per_switch = 2}, policy_.empty()) {
    start_agent({});
  }

  void play_event(int number) {
    play_pod_event("p" + std::to_string(dice_.roll(1, 20)));
    world_.tend_shared_pool();
    if (dice_.chance(3)) {
      sources_.upset(now_);
      ++outcome.faults;
    }
    if (dice_.chance(2)) drift();
    if (dice_.roll(1, 300) == 1) crash();
    pass(1ms * dice_.roll(0, 800));
    if (number % 250 == 0) audit();
  }

  SimulationOutcome outcome;

 private:
  void play_pod_event(const std::string& name) {
    const auto found = world_.pods.find(name);
    if (found == world_.pods.end()) {
      if (TruePod* pod = world_.admit(name, dice_)) start(*pod);
      return;
    }
    TruePod& pod = found->second;
    const bool was_running =
        std::exchange(pod.state, ContainerState::kExited) == ContainerState::kRunning;
    if (hears_nri()) placer_->set_state(pod.container_id, ContainerState::kExited);
    if (was_running && dice_.chance(25)) {
      world_.recreate(pod);
      start(pod);
      return;
    }
    if (hears_nri()) placer_->release_sandbox(pod.spec().sandbox_id, nullptr);
    if (was_running && dice_.chance(30)) return;  // Finished, and still in the runtime's lists.
    world_.pods.erase(found);
    if (TruePod* successor = dice_.chance(30) ? world_.admit(name, dice_) : nullptr)
      start(*successor);
  }

  void start(TruePod& pod) {
    if (hears_nri()) {
      const Adjustment adjustment = must(placer_->create(arrival_of(pod), {.now = now_}));
      overlay_pin(adjustment.pin, pod.cgroup);
      for (const Update& update : adjustment.others) send(update);
    }
    pod.state = ContainerState::kRunning;
    if (hears_nri()) placer_->set_state(pod.container_id, pod.state);
  }

  // Some events are lost.
  bool hears_nri() { return placer_ && surveyed_ && dice_.chance(95); }

  // And some updates.
  void send(const Update& update) {
    TruePod* pod = world_.find_live(update.container_id);
    if (pod != nullptr && (calm_ || dice_.chance(95))) overlay_pin(update.pin, pod->cgroup);
  }

  Arrival arrival_of(const TruePod& pod) {
    const NodeView& view = *reconciler_->state(now_).view;
    KubeletGift gift = find_gift(pod.spec(), view, false, world_.device_checkpoint());
    gift.staying = {"main"};
    Arrival arrival = make_arrival(pod.spec(), gift, *world_.topology, nullptr, true).value();
    if (pod.state == ContainerState::kRunning) arrival.actual = pod.cgroup;
    return arrival;
  }

  void drift() {
    for (auto& [name, pod] : world_.pods) {
      if (pod.state == ContainerState::kRunning && dice_.chance(10))
        pod.cgroup.cpus = world_.topology->online;
    }
  }

  void crash() {
    ++outcome.crashes;
    const bool ledger_survives = placer_ && dice_.chance(80);
    start_agent(ledger_survives ? must(to_reading(to_message(placer_->ledger()))).placements
                                : std::vector<Placement>());
    invariants_.agent_restarted(ledger_survives);
  }

  void start_agent(const std::vector<Placement>& ledger) {
    reconciler_.emplace(ReconcileSettings{.max_staleness = 60s});
    reconciler_->step(Observation{.source = Source::kHardware,
                                  .began = now_,
                                  .readings = {.hardware = world_.topology},
                                  .valid_for = 24h * 365},
                      now_);
    sources_.forget();
    surveyed_ = false;
    if (policy_.empty()) return;
    qrm::Section section{.policy = policy_};
    if (policy_ == "pools")
      section.rules = {{.qos = must(Pattern::compile("Guaranteed")),
                        .treatment = {.cpu_class = CpuClass::kDedicated}}};
    placer_.emplace(Placer::Settings{.engine = std::make_shared<const qrm::Engine>(
                                         make_engine(*world_.topology, section))},
                    ledger);
  }

  void pass(Duration time) {
    now_ += time + 1ms;
    for (const Observation& observation : sources_.advance(now_)) step(observation);
    step(Tick());
    const NodeState node = reconciler_->state(now_);
    const SourceState* runtime = node.find(Source::kRuntime);
    if (!placer_ || runtime == nullptr || !runtime->up || !node.readings.runtime) return;
    survey(node, *runtime->last_good);
    verify();
    step(Observation{
        .source = Source::kPlacement,
        .began = now_,
        .readings = {.placement = std::make_shared<const PlacementReading>(placer_->reading())},
        .valid_for = 5min});
  }

  // These two call the Placer as the Enforcer's round does.
  void survey(const NodeState& node, TimePoint began) {
    std::vector<const TruePod*> strangers;
    placer_->take_listing(*node.readings.runtime,
                          [&](const RuntimePod&, const RuntimeContainer& container) {
                            if (const TruePod* pod = world_.find_live(container.id))
                              strangers.push_back(pod);
                          });
    placer_->release_gone(
        *node.readings.runtime, began, *node.view,
        [&](const std::string& cgroup) { return world_.find_live(base_name(cgroup)) != nullptr; },
        nullptr);
    std::erase_if(strangers,
                  [&](const TruePod* pod) { return placer_->recognise(arrival_of(*pod), began); });
    for (const TruePod* pod : strangers) placer_->adopt(arrival_of(*pod), {.now = began});
    while (placer_->retry_one({.now = began})) {
    }
    surveyed_ = true;
  }

  void verify() {
    for (const Placer::Target& target : placer_->targets()) {
      const TruePod* pod = world_.find_live(target.container_id);
      const auto update =
          pod != nullptr ? placer_->verify(target, pod->cgroup, now_) : std::nullopt;
      if (!update) continue;
      send(*update);
      placer_->sent(target, absl::OkStatus());
    }
  }

  void step(const Event& event) {
    reconciler_->step(event, now_);
    ++outcome.steps;
    invariants_.check_view(reconciler_->state(now_).view, sources_.has_lied_since(now_ - 2min));
    if (placer_) invariants_.check_placements(*placer_);
    outcome.trace = invariants_.trace();
  }

  // With the faults over and the longest back-off gone by, the agent must have the truth.
  void audit() {
    calm_ = true;
    for (const TimePoint end = std::max(now_, sources_.healthy_from()) + 6min; now_ < end;)
      pass(5s);
    calm_ = false;
    ++outcome.audits;
    const CpuTally cpus = invariants_.check_against_truth(reconciler_->state(now_));
    outcome.held_cpus += cpus.held;
    outcome.published_cpus += cpus.published;
  }

  Dice dice_;
  std::string policy_;
  World world_;
  Sources sources_{world_, dice_};
  Invariants invariants_{world_};
  TimePoint now_ = TimePoint() + 1h;
  std::optional<Reconciler> reconciler_;
  std::optional<Placer> placer_;
  bool surveyed_ = false;
  bool calm_ = false;
};

}  // namespace

SimulationOutcome simulate(unsigned seed, int events) {
  Simulation simulation(seed);
  for (int event = 1; event <= events; ++event) {
    try {
      simulation.play_event(event);
    } catch (const std::exception& error) {
      throw std::runtime_error(fmt::format(
          "at event {}, {}; replay it with ./dev bench simulation {}", event, error.what(), seed));
    }
  }
  return simulation.outcome;
}

}  // namespace berth::test
