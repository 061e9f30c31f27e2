#pragma once

// What the API server says of this node and its pods.

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "base/units.h"
#include "model/annotation_facts.h"
#include "model/dra.h"
#include "model/workload.h"

namespace berth {

struct ApiPod {
  // With no labels or annotations. A static pod has the UID that the kubelet gave it, and not that
  // of its mirror pod.
  PodSpec spec;
  // Set once the pod has been deleted, and the kubelet is to stop its containers.
  std::optional<Duration> deletion_grace;
  std::vector<PodClaim> claims;
  AnnotationFacts annotation_facts;

  // Null if there is none.
  [[nodiscard]] const ContainerSpec* find_container(std::string_view name) const {
    const auto found = std::ranges::find(spec.containers, name, &ContainerSpec::name);
    return found == spec.containers.end() ? nullptr : &*found;
  }
  bool operator==(const ApiPod&) const = default;
};

// A pod that the kubelet has refused to admit.
struct RefusedPod {
  PodRef ref;
  std::string owner;  // Its controller's UID, or else its own name: the same for each attempt.
  std::string reason;
  std::string message;
  std::string manifest;  // As JSON, with only what bears on admission.
  bool operator==(const RefusedPod&) const = default;
};

// A cordoned Node has a taint with this key.
inline constexpr std::string_view kCordonTaint = "node.kubernetes.io/unschedulable";

struct Taint {
  std::string key;
  std::string value;
  std::string effect;

  // As kubectl writes it: "key=value:effect".
  [[nodiscard]] std::string str() const {
    return key + (value.empty() ? "" : '=' + value) + ':' + effect;
  }
  bool operator==(const Taint&) const = default;
};

struct ApiNode {
  std::string name;
  Labels labels;
  std::vector<Taint> taints;
  Resources allocatable;  // Empty until a kubelet has posted the Node's status.
  bool operator==(const ApiNode&) const = default;
};

struct ApiReading {
  std::string kubelet_version;  // "v1.34.3". Empty if the Node does not say.
  std::vector<ApiPod> pods;     // Those that have not finished, sorted by UID.
  ApiNode node;
  // These two are nothing if the API server lacks DRA, or does not let Berth see it.
  std::optional<std::vector<PublishedDevice>> published_devices;
  std::optional<std::vector<DeviceClass>> device_classes;
  std::vector<RefusedPod>
      refused_pods;  // The latest that the watch has seen. No snapshot has them.

  // Null if there is none.
  [[nodiscard]] const ApiPod* find_pod(std::string_view uid) const {
    const auto pod = std::ranges::lower_bound(
        pods, uid, {}, [](const ApiPod& one) { return std::string_view(one.spec.ref.uid); });
    return pod != pods.end() && pod->spec.ref.uid == uid ? &*pod : nullptr;
  }
  bool operator==(const ApiReading&) const = default;
};

}  // namespace berth
