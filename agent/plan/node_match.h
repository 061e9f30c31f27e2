#pragma once

// Whether a node suits a pod, whatever is free on it: its name, labels, taints and host ports.

#include "agent/reconcile/node_state.h"
#include "protos/plan.pb.h"
#include "qrm/policy.h"

namespace berth {

inline constexpr std::string_view kSelectorError = "NodeAffinity";
inline constexpr std::string_view kPortsError = "NodePorts";
inline constexpr std::string_view kTaintError = "TaintToleration";

// `value` is null if the node lacks the label.
bool satisfies(const v1::NodeSelectorTerm::Requirement& requirement, const std::string* value);

class NodeMatch {
 public:
  // Without the API source, all that is known of the Node is some labels, and a name that the user
  // has given or else a likely one.
  NodeMatch(const NodeState& node, const std::string& given_name, const std::string& likely_name,
            Labels labels);

  // Adds to `not_judged` what of the pod depends on facts that are unknown.
  qrm::MaybeRefusal check(const v1::PodRequest& request, const PodSpec& pod,
                          std::vector<std::string>& not_judged) const;
  // The first of the Node's taints that keeps the pod away, or null.
  const Taint* refusing_taint(const v1::PodRequest& request, const PodSpec& pod,
                              std::vector<std::string>& not_judged) const;
  // For a pod that has been admitted.
  void take_ports(const PodSpec& pod);

 private:
  // These three give nothing if the answer is unknown.
  [[nodiscard]] std::optional<bool> matches(const v1::NodeSelectorTerm::Requirement& requirement,
                                            bool is_field) const;
  [[nodiscard]] std::optional<bool> matches(const v1::NodeSelectorTerm& term) const;
  [[nodiscard]] std::optional<bool> matches_affinity(const v1::PodRequest& request) const;
  qrm::MaybeRefusal check_labels(const v1::PodRequest& request,
                                 std::vector<std::string>& not_judged) const;
  qrm::MaybeRefusal check_ports(const PodSpec& pod, std::vector<std::string>& not_judged) const;

  ApiNode node_;
  bool node_is_known_ = false;
  bool name_is_known_ = false;
  bool has_unknown_pods_ = false;
  // By port number, each with the pod that binds it.
  std::multimap<int, std::pair<HostPort, std::string>> ports_;
};

}  // namespace berth
