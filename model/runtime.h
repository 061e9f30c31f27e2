#pragma once

// What the container runtime says.

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "model/identity.h"

namespace berth {

using Labels = std::map<std::string, std::string>;

enum class ContainerState : std::uint8_t { kUnknown, kCreated, kRunning, kExited };

constexpr std::string_view name_of(ContainerState state) {
  switch (state) {
    case ContainerState::kCreated: return "created";
    case ContainerState::kRunning: return "running";
    case ContainerState::kExited: return "exited";
    case ContainerState::kUnknown: break;
  }
  return "unknown";
}

struct RuntimeContainer {
  std::string id;
  std::string name;
  ContainerState state = ContainerState::kUnknown;
  std::int64_t created_ns = 0;
  std::string cgroup;  // Below the cgroup mount; empty if the runtime does not say.
  bool operator==(const RuntimeContainer&) const = default;
};

// One pod, over all its sandboxes, with the latest attempt of each container.
struct RuntimePod {
  PodRef ref;
  std::string sandbox_id;
  bool ready = false;
  std::int64_t created_ns = 0;
  Labels labels;
  Labels annotations;                        // Only those that the config lists.
  std::vector<RuntimeContainer> containers;  // Sorted by name.
  bool operator==(const RuntimePod&) const = default;
};

struct RuntimeReading {
  std::vector<RuntimePod> pods;  // Sorted by UID. Several pods may share a name.
  std::string socket;            // Empty in a snapshot.

  // Null if there is none.
  [[nodiscard]] const RuntimePod* find_pod(std::string_view uid) const {
    const auto pod = std::ranges::lower_bound(
        pods, uid, {}, [](const RuntimePod& one) { return std::string_view(one.ref.uid); });
    return pod != pods.end() && pod->ref.uid == uid ? &*pod : nullptr;
  }
  // Null unless this very attempt of the container is listed.
  [[nodiscard]] const RuntimeContainer* find_container(const ContainerRef& ref) const {
    const RuntimePod* pod = find_pod(ref.pod.uid);
    if (pod == nullptr) return nullptr;
    const auto container = std::ranges::find(pod->containers, ref.id, &RuntimeContainer::id);
    return container != pod->containers.end() ? &*container : nullptr;
  }
  bool operator==(const RuntimeReading&) const = default;
};

// A container of a RuntimeReading, which must outlive it.
struct ListedContainer {
  const RuntimePod* pod = nullptr;
  const RuntimeContainer* container = nullptr;

  [[nodiscard]] ContainerRef ref() const {
    return {.pod = pod->ref, .name = container->name, .id = container->id};
  }
};

}  // namespace berth
