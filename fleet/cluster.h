#pragma once

// Finds a cluster's nodes and their agents. It only reads.

#include "fleet/kubectl_proxy.h"
#include "fleet/nodes.h"

namespace berth::fleet {

struct ClusterQuery {
  std::string selector;   // Of Nodes.
  std::string node_name;  // Only this one, if it is set.
  std::string
      agent_namespace;  // If empty: any, or for a user who may not list them all, the context's.
  Duration node_timeout{};
};

// `api` must outlive the nodes. One that has no agent is among them, and fails to be fetched.
absl::StatusOr<std::vector<Node>> cluster_nodes(const KubectlProxy& api, const ClusterQuery& query);

struct PodWhereabouts {
  std::string node;     // Empty if it has not been scheduled.
  std::string failure;  // The kubelet's reason and message, if it has failed.
};

absl::StatusOr<PodWhereabouts> find_pod(const KubectlProxy& api, const v1::PodSelection& pod);

}  // namespace berth::fleet
