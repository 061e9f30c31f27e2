#include "tests/simulation/sources.h"

#include <algorithm>

#include "providers/kubelet/replies.h"
#include "providers/kubelet/settling.h"

namespace berth::test {
namespace {

using namespace std::chrono_literals;

constexpr Duration kValidFor = 10s;

void add_rubbish(podresources::ListPodResourcesResponse& list, Dice& dice) {
  for (podresources::PodResources& pod : *list.mutable_pod_resources()) {
    podresources::ContainerResources& container = *pod.mutable_containers(0);
    if (dice.chance(20)) container.add_cpu_ids(dice.roll(-1, 70));
    if (dice.chance(10)) container.add_devices()->add_device_ids("ffff:ff:1f.7");
    if (dice.chance(10)) container.add_memory()->mutable_topology()->add_nodes()->set_id(999);
  }
  if (!list.pod_resources().empty() && dice.chance(30))
    *list.add_pod_resources() = list.pod_resources(0);
}

}  // namespace

void Sources::upset(TimePoint now) {
  if (dice_->chance(25)) {
    settled_at_ = now + 15s;
    return;
  }
  Reader& reader = readers_.at(dice_->roll(0, 2));
  reader.fault = static_cast<Fault>(dice_->roll(0, 2));
  reader.fault_ends = now + (1s * dice_->roll(1, dice_->chance(20) ? 90 : 10));
}

void Sources::forget() {
  earlier_.reset();
  for (Reader& reader : readers_) reader.reading.reset();
}

TimePoint Sources::healthy_from() const {
  return std::max(settled_at_, std::ranges::max(readers_, {}, &Reader::fault_ends).fault_ends);
}

std::vector<Observation> Sources::advance(TimePoint now) {
  std::vector<Observation> ended;
  for (Reader& reader : readers_) {
    if (reader.reading && reader.arrives <= now)
      ended.push_back(*std::exchange(reader.reading, {}));
    if (reader.reading) continue;
    const auto has = [&](Fault fault) { return now < reader.fault_ends && reader.fault == fault; };
    // A failed read teaches the provider nothing.
    reader.reading =
        has(Fault::kFail)
            ? Observation{.source = reader.source, .began = now, .valid_for = kValidFor}
            : read(reader.source, has(Fault::kLie), now);
    reader.arrives = has(Fault::kHang) ? reader.fault_ends : now + (1ms * dice_->roll(0, 1500));
    if (has(Fault::kLie)) last_lie_ = reader.arrives;
    if (!has_reading(reader.reading->readings, reader.source))
      reader.reading->status = absl::UnavailableError("down");
  }
  if (dice_->chance(50)) std::ranges::reverse(ended);
  return ended;
}

Observation Sources::read(Source source, bool lying, TimePoint now) {
  Observation observation{.source = source, .began = now, .valid_for = kValidFor};
  if (source == Source::kKubelet) {
    observation.readings.kubelet = read_kubelet(lying, now);
  } else if (source == Source::kRuntime) {
    observation.readings.runtime =
        std::make_shared<const RuntimeReading>(world_->listing(*dice_, lying ? 60 : 100));
  } else {
    KernelReading reading = world_->cgroups();
    for (auto& [id, cgroup] : reading.cgroups) {
      if (lying) cgroup.cpus = CpuSet::range(0, dice_->roll(0, 99));
    }
    observation.readings.kernel = std::make_shared<const KernelReading>(std::move(reading));
  }
  return observation;
}

std::shared_ptr<const KubeletReading> Sources::read_kubelet(bool lying, TimePoint now) {
  const bool settling = now < settled_at_;
  if (settling && !earlier_) return nullptr;
  auto list = world_->list(*dice_, settling || lying ? dice_->roll(0, 100) : 100);
  auto allocatable = settling && dice_->chance(50) ? podresources::AllocatableResourcesResponse()
                                                   : world_->allocatable();
  if (lying) add_rubbish(list, *dice_);
  sort_reply(list);
  sort_reply(allocatable);
  KubeletReading reading = to_reading(list);
  reading.allocatable = to_allocatable(allocatable);
  reading.state.settings = {.cpu_policy = world_->kubelet_pins ? "static" : "none",
                            .reserved_cpus = world_->reserved};
  reading.settling = settling;
  if (settling) restore_unconfirmed(*earlier_, reading);
  return earlier_ = std::make_shared<const KubeletReading>(std::move(reading));
}

}  // namespace berth::test
