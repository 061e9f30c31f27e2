#include "tests/simulation/simulated_enforcement.h"

#include "base/os/files.h"
#include "providers/ledger/ledger.h"
#include "tests/support/agent.h"

namespace berth::test {

void overlay_pin(const Pin& change, TruePod& pod) {
  for (Pin* pin : {&pod.cgroup, &pod.stored}) {
    if (!change.cpus.empty()) pin->cpus = change.cpus;
    if (!change.mems.empty()) pin->mems = change.mems;
    if (change.quota) pin->quota = change.quota;
  }
}

void SimulatedEnforcement::post(allocate::Event event) {
  const std::vector<allocate::Effect> effects = allocator_.step(std::move(event), *now_);
  hooks_.stepped(allocator_);
  for (const allocate::Effect& effect : effects)
    std::visit([this](const auto& one) { this->perform(one); }, effect);
}

void SimulatedEnforcement::run_until(TimePoint end) {
  constexpr int kMostStepsAtOneTime = 10'000;
  for (int steps = 0;; ++steps) {
    const TimePoint scheduled = timeline_.empty() ? TimePoint::max() : timeline_.begin()->first;
    const TimePoint next =
        std::min({scheduled, allocator_.next_deadline(), actuators_.next_deadline()});
    if (next > end) break;
    if (next > *now_) steps = 0;
    if (steps > kMostStepsAtOneTime) throw std::runtime_error("enforcement spins on a deadline");
    *now_ = std::max(*now_, next);
    if (next == scheduled)
      timeline_.extract(timeline_.begin()).mapped()();
    else if (next == allocator_.next_deadline())
      post(allocate::DeadlinePassed{});
    else
      run_actuators();
  }
  *now_ = end;
}

void SimulatedEnforcement::run_actuators() {
  if (auto outcomes = actuators_.compare(*now_)) post(*std::move(outcomes));
  actuators_.apply(*now_);
}

void SimulatedEnforcement::enqueue(Queue queue, std::function<allocate::Event()> work) {
  TimePoint& done = busy_until_[queue];
  done =
      std::max(done, *now_) + (1ms * (has_fault(1) ? dice_->roll(200, 3000) : dice_->roll(0, 5)));
  timeline_.emplace(done, [this, work = std::move(work)] { post(work()); });
}

void SimulatedEnforcement::perform(const allocate::InspectNode& request) {
  enqueue(Queue::kInspector, [this, request] {
    const KubeletState kubelet{.settings = {.cpu_policy = "none",
                                            .memory_policy = "None",
                                            .reserved_cpus = world_->reserved},
                               .device_checkpoint = world_->device_checkpoint()};
    allocate::NodeInspected result{.ticket = request.ticket,
                                   .kubelet = std::make_shared<const KubeletState>(kubelet)};
    for (const RuntimeSpec& container : request.containers)
      result.containers.push_back({.spec = container, .actual = read_pin(container.cgroup)});
    for (const std::string& cgroup : request.cgroups_to_find) {
      if (!read_pin(cgroup)) result.missing_cgroups.insert(cgroup);
    }
    return result;
  });
}

void SimulatedEnforcement::perform(const allocate::DescribeContainers& request) {
  enqueue(Queue::kRuntime, [this, request] {
    allocate::ContainersDescribed result{.ticket = request.ticket};
    if (has_fault(2)) {
      result.status = absl::UnavailableError("the runtime is down");
      return result;
    }
    for (const ListedContainer& listed : request.containers) {
      const TruePod* pod = world_->find_live(listed.container->id);
      result.containers.emplace_back(listed.ref(), pod != nullptr
                                                       ? absl::StatusOr<RuntimeSpec>(pod->spec())
                                                       : absl::NotFoundError("it has gone"));
    }
    return result;
  });
}

void SimulatedEnforcement::perform(const allocate::SyncStateDir& request) {
  enqueue(Queue::kDisk, [this, request] {
    disk_->is_released = disk_->is_released || request.mark_released;
    allocate::StateDirSynced result{.ticket = request.ticket,
                                    .is_released = disk_->is_released,
                                    .has_ledger = disk_->ledger.has_value()};
    if (request.load != allocate::SyncStateDir::Load::kNothing)
      result.ledger =
          PlacementReading{.placements = disk_->ledger.value_or(std::vector<Placement>())};
    return result;
  });
}

void SimulatedEnforcement::perform(const allocate::SaveLedger& request) {
  enqueue(Queue::kDisk, [this, request] {
    allocate::LedgerSaved result{.ticket = request.ticket};
    if (has_fault(2))
      result.status = absl::UnavailableError("the disk is full");
    else if (request.ledger)
      disk_->ledger = must(to_reading(to_message(*request.ledger))).placements;
    else
      disk_->ledger.reset();
    return result;
  });
}

void SimulatedEnforcement::perform(const allocate::FindStopSigns& request) {
  enqueue(Queue::kRuntime,
          [request] { return allocate::StopSignsFound{.ticket = request.ticket}; });
}

void SimulatedEnforcement::drop_nri() {
  if (std::exchange(nri_connected_, false))
    timeline_.emplace(*now_, [this] { post(allocate::NriDisconnected{}); });
}

void SimulatedEnforcement::perform(const allocate::ConnectNri& /*request*/) {
  timeline_.emplace(*now_ + 50ms, [this] {
    if (std::exchange(nri_connected_, true)) throw std::runtime_error("NRI was connected twice");
    allocate::NriConnected connected;
    for (const auto& [name, pod] : world_->pods) {
      if (!pod.is_finished()) connected.containers.push_back(pod.spec());
    }
    post(std::move(connected));
  });
}

std::optional<Pin> SimulatedEnforcement::read_pin(const std::string& cgroup) {
  const TruePod* pod = world_->find_live(base_name(cgroup));
  return pod != nullptr && pod->state == ContainerState::kRunning ? std::optional(pod->cgroup)
                                                                  : std::nullopt;
}

void SimulatedEnforcement::update_container(const Update& update) {
  TruePod* pod = world_->find_live(update.container_id);
  if (pod != nullptr && !has_fault(5)) overlay_pin(update.pin, *pod);
}

void SimulatedEnforcement::start_update(const Update& update, const std::string& /*cgroup*/,
                                        const Pin& /*before*/) {
  const bool hangs = has_fault(1);
  timeline_.emplace(*now_ + (hangs ? 30s : 1ms * dice_->roll(1, 60)), [this, update, hangs] {
    if (!hangs) update_container(update);
    finished_.push_back(
        {.container_id = update.container_id,
         .status = hangs ? absl::DeadlineExceededError("no answer") : absl::OkStatus()});
    run_actuators();
  });
}

}  // namespace berth::test
