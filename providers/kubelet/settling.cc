#include "providers/kubelet/settling.h"

#include <algorithm>
#include <tuple>

#include "model/device_keys.h"
#include "providers/kubelet/replies.h"

namespace berth {
namespace {

template <typename Item>
bool all_among(const std::vector<Item>& some, const std::vector<Item>& all) {
  return std::ranges::all_of(some,
                             [&](const Item& item) { return std::ranges::count(all, item) > 0; });
}

// A container may hold tens of thousands of ids.
bool all_among(const std::vector<DeviceRef>& some, const std::vector<DeviceRef>& all) {
  const DevicesByKey by_key = index_by_key(all);
  return std::ranges::all_of(some, [&](const DeviceRef& device) {
    const auto found = by_key.find(device.key());
    return found != by_key.end() && *found->second == device;
  });
}

bool is_part_of(const Holdings& part, const Holdings& whole) {
  return whole.cpus.includes(part.cpus) && all_among(part.memory, whole.memory) &&
         all_among(part.devices, whole.devices) && all_among(part.claims, whole.claims);
}

// True if `part` says nothing that `whole` does not. A pod with anything new is up to date, and is
// not replaced by its earlier entry.
bool is_part_of(const Pod& part, const Pod& whole) {
  return is_part_of(part.pod_level, whole.pod_level) &&
         std::ranges::all_of(part.containers, [&](const Container& container) {
           const auto same = std::ranges::find(whole.containers, container.name, &Container::name);
           return same != whole.containers.end() && is_part_of(container.holdings, same->holdings);
         });
}

auto key_of(const Pod& pod) { return pod.ref.qualified_name(); }

void restore_pods(const std::vector<Pod>& earlier, std::vector<Pod>& current) {
  std::vector<Pod> missing;
  for (const Pod& old : earlier) {
    const auto namesakes = std::ranges::equal_range(current, key_of(old), {}, key_of);
    if (namesakes.empty()) {
      missing.push_back(old);
      missing.back().unconfirmed = true;
    } else if (Pod& now = namesakes.front();
               namesakes.size() == 1 && is_part_of(now, old) && !is_part_of(old, now)) {
      now = old;
      now.unconfirmed = true;
    }
  }
  std::ranges::move(missing, std::back_inserter(current));
  std::ranges::stable_sort(current, {}, key_of);
}

// Works on the protobuf messages, so that the restored entries keep their unknown fields.
Allocatable restore_allocatable(const Allocatable& earlier, const Allocatable& current) {
  if (earlier.wire == current.wire) return current;
  podresources::AllocatableResourcesResponse old;
  podresources::AllocatableResourcesResponse merged;
  old.ParseFromString(earlier.wire);
  merged.ParseFromString(current.wire);

  if (earlier.holdings.cpus.includes(current.holdings.cpus)) {
    *merged.mutable_cpu_ids() = old.cpu_ids();
  }
  for (int i = 0; i < old.memory_size(); ++i) {
    const MemoryBlock& block = earlier.holdings.memory[static_cast<std::size_t>(i)];
    if (std::ranges::none_of(current.holdings.memory, [&](const MemoryBlock& other) {
          return other.type == block.type && other.nodes == block.nodes;
        })) {
      *merged.add_memory() = old.memory(i);
    }
  }
  const DevicesByKey present = index_by_key(current.holdings.devices);
  for (const podresources::ContainerDevices& entry : old.devices()) {
    podresources::ContainerDevices absent = entry;
    absent.clear_device_ids();
    for (const std::string& id : entry.device_ids()) {
      if (!present.contains({entry.resource_name(), id})) absent.add_device_ids(id);
    }
    if (!absent.device_ids().empty()) *merged.add_devices() = std::move(absent);
  }

  sort_reply(merged);
  Allocatable result = to_allocatable(merged);
  result.unconfirmed = result.wire != current.wire;
  return result;
}

}  // namespace

bool SettleTimer::is_settling(const FileIdentity& socket, Duration settle_time, WallTime wall,
                              TimePoint now) {
  // The wall clock is read once for each socket, so stepping it later changes nothing, and an
  // mtime in the future counts as just now.
  if (socket_ != socket) {
    socket_ = socket;
    settled_at_ = now + settle_time -
                  std::clamp<Duration>(wall - socket.modified, Duration::zero(), settle_time);
  }
  return now < settled_at_;
}

void restore_unconfirmed(const KubeletReading& earlier, KubeletReading& current) {
  restore_pods(earlier.pods, current.pods);
  if (earlier.allocatable && current.allocatable) {
    current.allocatable = restore_allocatable(*earlier.allocatable, *current.allocatable);
  }
}

}  // namespace berth
