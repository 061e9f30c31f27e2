#include "tests/simulation/simulation.h"

#include <fmt/format.h>

#include <algorithm>

#include "tests/simulation/invariants.h"
#include "tests/simulation/simulated_enforcement.h"
#include "tests/simulation/sources.h"
#include "tests/support/agent.h"

namespace berth::test {
namespace {

constexpr std::array kPolicies = {"", "closest", "pools", "static"};

class Simulation {
 public:
  explicit Simulation(unsigned seed)
      : dice_(seed),
        policy_(kPolicies.at(seed % 4)),
        world_({.cores_per_l3 = 8, .gpus_per_switch = 2}, policy_.empty()) {
    if (seed % 8 >= 4) world_.runtime = {"cri-o", "1.34.0"};
    start_agent();
  }

  void play_event(int number) {
    play_pod_event("p" + std::to_string(dice_.roll(1, 20)));
    world_.tend_shared_pool();
    if (dice_.chance(3)) {
      sources_.upset(now_);
      ++outcome.faults;
    }
    if (dice_.chance(2)) drift();
    if (enforcement_ && dice_.chance(1)) enforcement_->drop_nri();
    if (dice_.roll(1, 300) == 1) crash();
    pass(1ms * dice_.roll(0, 800));
    if (number % 250 == 0) audit();
    if (number % 500 == 250) release();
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
    tell_through_nri(allocate::ContainerStateChanged{pod.container_id, ContainerState::kExited});
    if (was_running && dice_.chance(25)) {
      world_.recreate(pod);
      start(pod);
      return;
    }
    tell_through_nri(allocate::PodStopped{pod.spec().sandbox_id});
    if (was_running && dice_.chance(30)) return;  // Finished, and still in the runtime's lists.
    world_.pods.erase(found);
    if (TruePod* successor = dice_.chance(30) ? world_.admit(name, dice_) : nullptr)
      start(*successor);
  }

  void start(TruePod& pod) {
    if (hears_nri()) {
      const auto answer = ask<allocate::CreateContainer, Adjustment>(
          {.container = pod.spec(), .arrived = now_}, allocate::CreateContainer::kDeadline);
      overlay_pin(answer.pin, pod);
      if (world_.runtime.is_cri_o() && !answer.others.empty())
        throw std::runtime_error("a reply to CRI-O updates other containers");
      for (const Update& update : answer.others) enforcement_->update_container(update);
      outcome.pinned_at_creation += answer.pin.cpus.empty() ? 0 : 1;
    }
    pod.state = ContainerState::kRunning;
    tell_through_nri(allocate::ContainerStateChanged{pod.container_id, pod.state});
  }

  // Lets time pass until the Allocator has answered, which it must within `limit`.
  template <typename Question, typename Answer>
  Answer ask(Question question, Duration limit) {
    std::optional<absl::StatusOr<Answer>> answer;
    const TimePoint deadline = now_ + limit;
    question.reply = [&](absl::StatusOr<Answer> given) {
      if (now_ <= deadline) answer = std::move(given);
    };
    enforcement_->post(std::move(question));
    while (!answer && now_ <= deadline) pass(50ms);
    if (!answer) throw std::runtime_error("there was no answer within " + format_duration(limit));
    return must(*answer);
  }

  // Some events are lost.
  bool hears_nri() { return enforcement_ && enforcement_->has_nri() && dice_.chance(95); }

  void tell_through_nri(allocate::Event event) {
    if (hears_nri()) enforcement_->post(std::move(event));
  }

  void drift() {
    for (auto& [name, pod] : world_.pods) {
      if (pod.state == ContainerState::kRunning && dice_.chance(10))
        pod.cgroup.cpus = world_.topology->online;
    }
  }

  void crash() {
    ++outcome.crashes;
    if (dice_.chance(20)) disk_.ledger.reset();
    invariants_.agent_restarted(has_saved_everything());
    start_agent();
  }

  [[nodiscard]] bool has_saved_everything() const {
    if (!enforcement_ || !enforcement_->allocator().ledger() || !disk_.ledger) return false;
    const auto cpus_of = [](const Placement& placed) {
      return std::pair(placed.allocation.owner, placed.allocation.cpus.str());
    };
    return std::ranges::equal(enforcement_->allocator().ledger()->to_save().placements,
                              *disk_.ledger, {}, cpus_of, cpus_of);
  }

  void start_agent() {
    reconciler_.emplace(ReconcileSettings{.max_staleness = 60s});
    reconciler_->step(Observation{.source = Source::kHardware,
                                  .began = now_,
                                  .readings = {.hardware = world_.topology},
                                  .valid_for = 24h * 365},
                      now_);
    sources_.forget();
    if (policy_.empty()) return;
    qrm::Section section{.policy = policy_};
    if (policy_ == "pools")
      section.rules = {{.qos = must(Pattern::compile("Guaranteed")),
                        .treatment = {.cpu_class = CpuClass::kDedicated}}};
    settings_ = {.mode = Mode::kEnforce,
                 .nri_socket = "",
                 .nri_connect_wait = 1h,
                 .check_interval = 5s,
                 .kubelet_settle_time = 15s,
                 .section = std::make_shared<const qrm::Section>(std::move(section))};
    step(SwitchedOn{.source = Source::kKubelet, .valid_for = 10s});
    step(SwitchedOn{.source = Source::kRuntime, .valid_for = 10s});
    enforcement_.emplace(world_, disk_, dice_, now_,
                         SimulatedEnforcement::Hooks{
                             .published =
                                 [this](const allocate::PublishPlacements& placements) {
                                   step(Observation{.source = Source::kPlacement,
                                                    .began = now_,
                                                    .readings = {.placement = placements.reading},
                                                    .status = placements.status,
                                                    .valid_for = 5min});
                                 },
                             .stepped =
                                 [this](const allocate::Allocator& allocator) {
                                   ++outcome.steps;
                                   if (allocator.ledger())
                                     invariants_.check_placements(*allocator.ledger());
                                 }});
    offer_node();
  }

  void offer_node() {
    enforcement_->post(
        allocate::NodeChanged{.settings = settings_, .node = reconciler_->state(now_)});
  }

  void pass(Duration time) {
    const TimePoint end = now_ + time + 1ms;
    if (enforcement_) enforcement_->run_until(end);
    now_ = end;
    for (const Observation& observation : sources_.advance(now_)) step(observation);
    step(Tick());
    if (enforcement_) offer_node();
  }

  void step(const Event& event) {
    reconciler_->step(event, now_);
    ++outcome.steps;
    invariants_.check_view(reconciler_->state(now_).view, sources_.has_lied_since(now_ - 2min));
    outcome.trace = invariants_.trace();
  }

  // With the faults over and the longest back-off gone by, the agent must have the truth.
  void audit() {
    if (enforcement_) enforcement_->healthy = true;
    for (const TimePoint end = std::max(now_, sources_.healthy_from()) + 6min; now_ < end;)
      pass(5s);
    if (enforcement_) enforcement_->healthy = false;
    ++outcome.audits;
    const CpuTally cpus = invariants_.check_against_truth(reconciler_->state(now_));
    outcome.held_cpus += cpus.held;
    outcome.published_cpus += cpus.published;
  }

  // Releases everything, and then removes the marker, as an admin who enforces again would.
  void release() {
    if (!enforcement_) return;
    enforcement_->healthy = true;
    const auto result = ask<allocate::Release, allocate::ReleaseResult>({}, 10s);
    invariants_.check_released();
    outcome.released += static_cast<int>(result.released.size());
    disk_.is_released = false;
    enforcement_->healthy = false;
  }

  Dice dice_;
  std::string policy_;
  World world_;
  Sources sources_{world_, dice_};
  Invariants invariants_{world_};
  TimePoint now_ = TimePoint() + 1h;
  std::optional<Reconciler> reconciler_;
  allocate::Settings settings_;
  SimulatedDisk disk_;
  std::optional<SimulatedEnforcement> enforcement_;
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
