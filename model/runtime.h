#pragma once

// What the container runtime says.

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/units.h"
#include "model/annotation_facts.h"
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

// A pod's grace period. Kubernetes allows any number of seconds, which would overflow a Duration.
constexpr Duration grace_period(std::int64_t seconds) {
  constexpr std::int64_t kYear = std::int64_t{365} * 24 * 3600;
  return std::chrono::seconds(std::clamp<std::int64_t>(seconds, 0, kYear));
}

struct RuntimeContainer {
  std::string id;
  std::string name;
  ContainerState state = ContainerState::kUnknown;
  std::int64_t created_ns = 0;
  std::string cgroup;                  // Below the cgroup mount; empty if the runtime does not say.
  std::optional<Duration> grace;       // Its pod's terminationGracePeriodSeconds.
  std::set<std::string> device_nodes;  // As in RuntimeSpec.
  bool operator==(const RuntimeContainer&) const = default;
};

// One pod, over all its sandboxes, with the latest attempt of each container.
struct RuntimePod {
  PodRef ref;
  std::string sandbox_id;
  bool ready = false;
  std::int64_t created_ns = 0;
  Labels labels;
  Labels annotations;                        // Only those that the config exports.
  std::vector<RuntimeContainer> containers;  // Sorted by name.
  std::string handler;  // Of its RuntimeClass. Empty for the default, and in CRI-O's lists.
  AnnotationFacts annotation_facts;
  bool operator==(const RuntimePod&) const = default;
};

// The reply to CRI's Version. Both are empty if the runtime has not said.
struct RuntimeVersion {
  std::string name;
  std::string version;

  [[nodiscard]] bool is_containerd() const { return name == "containerd"; }
  [[nodiscard]] bool is_cri_o() const { return name == "cri-o"; }
  [[nodiscard]] bool is_cri_dockerd() const { return name == "docker"; }
  // With an NRI library before 0.6.1, a plugin that registers while a container starts can deadlock
  // the runtime. False for those, and for a runtime that Berth does not know.
  [[nodiscard]] bool has_safe_nri() const;
  bool operator==(const RuntimeVersion&) const = default;
};

// What runs the containers of a RuntimeClass.
enum class HandlerKind : std::uint8_t {
  kHost,     // Processes of the host, each container in its own cgroup: runc, crun.
  kSandbox,  // A kernel of the pod's own: gVisor, Kata.
  kUnknown,
};

// The admin chooses a handler's name, so this knows only the usual ones.
HandlerKind kind_of_handler(std::string_view name);

struct RuntimeReading {
  std::vector<RuntimePod> pods;  // Sorted by UID. Several pods may share a name.
  std::string socket;            // Empty in a snapshot.
  RuntimeVersion runtime;
  // There is no socket. Such a reading lacks labels, annotations and containers that have yet to
  // start.
  bool is_from_log_links = false;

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
