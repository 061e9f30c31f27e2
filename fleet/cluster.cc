#include "fleet/cluster.h"

#include <fmt/format.h>

#include <set>

#include "agent/daemon/saved_node.h"
#include "agent/serve/pages.h"
#include "base/json/parse_json.h"
#include "base/status.h"
#include "base/url.h"
#include "providers/kubernetes/api_client.h"

namespace berth::fleet {
namespace {

using kubernetes::Json;
using kubernetes::text_at;

constexpr std::chrono::seconds kListTimeout(60);
constexpr const char* kAgentSelector = "app.kubernetes.io/name=berth";

// In pages, since a large cluster's Nodes take hundreds of megabytes.
absl::Status list_objects(const KubectlProxy& api, const std::string& path,
                          const std::string& selector, const std::string& field_selector,
                          const std::function<void(Json)>& take) {
  constexpr std::size_t kPageSize = 250;
  std::string next;
  for (std::size_t listed = 0; listed <= kMostNodes; listed += kPageSize) {
    ASSIGN_OR_RETURN(
        const std::string page,
        api.get(fmt::format("{}?limit={}&labelSelector={}&fieldSelector={}&continue={}", path,
                            kPageSize, percent_encode(selector), percent_encode(field_selector),
                            percent_encode(next)),
                kListTimeout));
    ASSIGN_OR_RETURN(const Json rest, parse_bounded_list(page, "items", take));
    next = text_at(rest, "/metadata/continue");
    if (next.empty()) return absl::OkStatus();
  }
  return absl::InvalidArgumentError(fmt::format("there are more than {}", kMostNodes));
}

struct AgentPod {
  std::string namespace_name;
  std::string name;
  int port = 0;
  std::string trouble;  // Why it cannot answer, if that is known.
};

// Nothing for another pod of the chart's, such as the one that uninstalls.
std::optional<AgentPod> read_agent_pod(const Json& pod) {
  AgentPod agent{.namespace_name = text_at(pod, "/metadata/namespace"),
                 .name = text_at(pod, "/metadata/name")};
  for (const Json& container : pod.value(Json::json_pointer("/spec/containers"), Json())) {
    for (const Json& port : container.value("ports", Json())) {
      if (text_at(port, "/name") == "http" && agent.port == 0)
        agent.port = port.value("containerPort", 0);
    }
  }
  if (agent.port == 0) return std::nullopt;
  if (const std::string phase = text_at(pod, "/status/phase"); phase != "Running")
    agent.trouble = fmt::format("its agent's pod {} is {}", agent.name, phase);
  return agent;
}

// By node.
absl::StatusOr<std::map<std::string, AgentPod>> find_agents(const KubectlProxy& api,
                                                            const ClusterQuery& query) {
  std::map<std::string, AgentPod> agents;
  std::set<std::string> namespaces;
  const auto take = [&](const Json& pod) {
    std::optional<AgentPod> agent = read_agent_pod(pod);
    if (!agent) return;
    namespaces.insert(agent->namespace_name);
    AgentPod& known = agents[text_at(pod, "/spec/nodeName")];
    if (known.name.empty() || !known.trouble.empty()) known = *std::move(agent);
  };
  const auto list_in = [&](const std::string& name) {
    return list_objects(
        api,
        name.empty() ? "/api/v1/pods"
                     : fmt::format("/api/v1/namespaces/{}/pods", percent_encode(name)),
        kAgentSelector, query.node_name.empty() ? "" : "spec.nodeName=" + query.node_name, take);
  };
  std::string searched = query.agent_namespace;
  absl::Status listed = list_in(searched);
  if (absl::IsPermissionDenied(listed) && searched.empty()) {
    ASSIGN_OR_RETURN(searched, api.default_namespace());
    listed = list_in(searched);
  }
  RETURN_IF_ERROR(with_context(listed, "cannot list the agents; name their namespace with -n"));
  // Anyone can give a pod that label, and it would then answer for its node.
  if (namespaces.size() > 1)
    return absl::FailedPreconditionError(
        fmt::format("pods with the label {} are in several namespaces: {}; name Berth's with -n",
                    kAgentSelector, name_some({namespaces.begin(), namespaces.end()})));
  if (agents.empty() && query.node_name.empty())
    return absl::NotFoundError(
        fmt::format("no pod {} has the label {}; install the chart, or name its namespace with -n",
                    searched.empty() ? "of the cluster" : "of the namespace " + excerpt(searched),
                    kAgentSelector));
  return agents;
}

// What bears on a plan. The rest has addresses, annotations and serial numbers.
std::string trimmed_node_object(const Json& node) {
  Json kept = {{"apiVersion", "v1"}, {"kind", "Node"}};
  for (const char* path :
       {"/metadata/name", "/metadata/labels", "/spec/taints", "/spec/unschedulable",
        "/status/allocatable", "/status/nodeInfo/kubeletVersion"}) {
    if (const Json::json_pointer pointer(path); node.contains(pointer))
      kept[pointer] = node.at(pointer);
  }
  return kept.dump(1) + '\n';
}

absl::StatusOr<SnapshotFiles> fetch_snapshot(const KubectlProxy& api, const AgentPod& agent,
                                             const std::string& node_object, Duration limit) {
  if (!agent.trouble.empty()) return absl::UnavailableError(agent.trouble);
  const auto archive =
      api.get(fmt::format("/api/v1/namespaces/{}/pods/{}:{}/proxy{}", agent.namespace_name,
                          agent.name, agent.port, kSnapshotPage),
              limit);
  if (absl::IsUnimplemented(archive.status()))
    return absl::UnimplementedError(
        "its agent is of a version that serves no snapshot; upgrade it");
  RETURN_IF_ERROR(archive.status());
  auto files = unpack_archive(*archive);
  RETURN_IF_ERROR(with_context(files.status(), "its agent's answer"));
  (*files)[kNodeObjectFile] = node_object;
  return SnapshotFiles("its snapshot", *std::move(files));
}

}  // namespace

absl::StatusOr<std::vector<Node>> cluster_nodes(const KubectlProxy& api,
                                                const ClusterQuery& query) {
  ASSIGN_OR_RETURN(const auto agents, find_agents(api, query));
  std::vector<Node> nodes;
  const auto take = [&](const Json& object) {
    const std::string name = text_at(object, "/metadata/name");
    const auto found = agents.find(name);
    const AgentPod agent =
        found != agents.end() ? found->second : AgentPod{.trouble = "no agent runs on it"};
    nodes.push_back(
        {name, [&api, agent, trimmed = trimmed_node_object(object), limit = query.node_timeout] {
           return fetch_snapshot(api, agent, trimmed, limit);
         }});
  };
  RETURN_IF_ERROR(with_context(
      list_objects(api, "/api/v1/nodes", query.selector,
                   query.node_name.empty() ? "" : "metadata.name=" + query.node_name, take),
      "cannot list the nodes"));
  return nodes;
}

absl::StatusOr<PodWhereabouts> find_pod(const KubectlProxy& api, const v1::PodSelection& pod) {
  ASSIGN_OR_RETURN(const std::string text,
                   api.get(fmt::format("/api/v1/namespaces/{}/pods/{}",
                                       percent_encode(pod.namespace_()), percent_encode(pod.pod())),
                           kListTimeout));
  ASSIGN_OR_RETURN(const Json object, parse_bounded_json(text));
  PodWhereabouts whereabouts{.node = text_at(object, "/spec/nodeName")};
  if (const std::string reason = text_at(object, "/status/reason");
      !reason.empty() && text_at(object, "/status/phase") == "Failed")
    whereabouts.failure = reason + ": " + text_at(object, "/status/message");
  return whereabouts;
}

}  // namespace berth::fleet
