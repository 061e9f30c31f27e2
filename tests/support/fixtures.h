#pragma once

#include <doctest/doctest.h>

#include <ostream>

#include "demo/simulated_node.h"
#include "tests/support/agent.h"

namespace berth::test {

using PodList = podresources::ListPodResourcesResponse;
using AllocatableReply = podresources::AllocatableResourcesResponse;
using demo::SimulatedKubelet;

inline std::string recording(const std::string& name) { return "tests/data/nodes/" + name; }

// From protobuf's JSON.
void parse_json(const std::string& json, google::protobuf::Message& message);
template <typename Message>
Message from_json(const std::string& json) {
  Message message;
  parse_json(json, message);
  return message;
}

// Pods of namespace "ns" with one container that holds nothing.
PodList pods_named(const Words& names);
// The pods' names, joined by spaces; or the status, such as "UNAVAILABLE".
std::string list_names(const std::string& socket);
absl::StatusOr<podresources::GetPodResourcesResponse> get_pod(const std::string& socket,
                                                              const std::string& namespace_name,
                                                              const std::string& name);
// Opens one more stream from within each, and counts those that are served before one is
// RESOURCE_EXHAUSTED.
int streams_until_refusal(const std::string& socket, const std::string& method);
// "kind severity pod" for each finding, joined by "; ".
std::string summary(const v1::Node& node);

// A simulated kubelet on the lab's machine, with the replies of the `busy` recording. It is not
// started, and has no runtime beside it.
struct LoneKubelet {
  LoneKubelet();
  [[nodiscard]] Words flags() const;

  TemporaryDirectory root;
  SimulatedKubelet kubelet{root.path() + "/var/lib/kubelet/pod-resources/kubelet.sock"};
  PodList busy_list;
  AllocatableReply busy_allocatable;
};

// The demo's machine with all its sources, started, and three healthy pods: ml/trainer is pinned
// with a GPU, ml/inference holds only a GPU, and web/front nothing.
struct WholeNode {
  WholeNode();
  [[nodiscard]] Words flags() const;
  // Returns once every source has been read, so that the view changes only if the node does.
  static void wait_for_all_sources(const Agent& agent);

  TemporaryDirectory root;
  demo::SimulatedNode node{root.path(), demo::Machine()};
};

}  // namespace berth::test
