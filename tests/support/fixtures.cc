#include "tests/support/fixtures.h"

#include "providers/snapshot/formats.h"

namespace berth::test {

void parse_json(const std::string& json, google::protobuf::Message& message) {
  must(parse_message(json, message));
}

PodList pods_named(const Words& names) {
  PodList list;
  for (const std::string& name : names) {
    podresources::PodResources& pod = *list.add_pod_resources();
    pod.set_name(name);
    pod.set_namespace_("ns");
    pod.add_containers()->set_name("main");
  }
  return list;
}

std::string list_names(const std::string& socket) {
  const auto list = connect(socket)->ask<PodList>({SimulatedKubelet::kList}, PodList(), 20s);
  if (!list.ok()) return absl::StatusCodeToString(list.status().code());
  std::string names;
  for (const podresources::PodResources& pod : list->pod_resources())
    names += (names.empty() ? "" : " ") + pod.name();
  return names;
}

absl::StatusOr<podresources::GetPodResourcesResponse> get_pod(const std::string& socket,
                                                              const std::string& namespace_name,
                                                              const std::string& name) {
  podresources::GetPodResourcesRequest request;
  request.set_pod_namespace(namespace_name);
  request.set_pod_name(name);
  return connect(socket)->ask<podresources::GetPodResourcesResponse>({"/v1.PodResourcesLister/Get"},
                                                                     request, 20s);
}

int streams_until_refusal(const std::string& socket, const std::string& method) {
  int served = 0;
  const std::function<void()> open = [&] {
    const int before = served;
    const absl::Status status = connect(socket)->stream(method, "", [&](const std::string&) {
      if (++served < 300) open();
      return false;
    });
    if (served == before) CHECK_MESSAGE(absl::IsResourceExhausted(status), status.ToString());
  };
  open();
  return served;
}

std::string summary(const v1::Node& node) {
  std::string text;
  for (const v1::Finding& finding : node.findings()) {
    text += (text.empty() ? "" : "; ") + finding.kind() + ' ' + finding.severity() + ' ' +
            finding.pod();
  }
  return text;
}

LoneKubelet::LoneKubelet() {
  busy_list.ParseFromString(must(read_file(recording("busy/list.pb"))));
  busy_allocatable.ParseFromString(must(read_file(recording("busy/allocatable.pb"))));
  kubelet.set_list(busy_list);
  kubelet.set_allocatable(busy_allocatable);
}

Words LoneKubelet::flags() const {
  return {"--host-root",      root.path(), "--topology",      recording("busy/topology.xml"),
          "--runtime-socket", "none",      "--poll-interval", "50ms"};
}

WholeNode::WholeNode() {
  node.add({.namespace_name = "ml",
            .name = "trainer",
            .cpus = node.machine().cores(0, 1, 2),
            .gpus = {0},
            .vfs = {0}});
  node.add({.namespace_name = "ml", .name = "inference", .node = 1, .gpus = {2}});
  node.add({.namespace_name = "web", .name = "front"});
  must(node.start());
}

Words WholeNode::flags() const {
  return {"--host-root",
          root.path(),
          "--topology",
          node.topology_file(),
          "--poll-interval=100ms",
          "--runtime-interval=100ms",
          "--kernel-interval=100ms",
          "--usage-interval=100ms",
          "--gpu-interval=100ms",
          "--nvml-interval=100ms"};
}

void WholeNode::wait_for_all_sources(const Agent& agent) {
  agent.wait_until_ready();
  for (const char* source : {"gpu", "runtime", "kernel", "usage"}) agent.wait_for_read(source);
  // Noise may first be measured before the containers' cgroups are known. The next measurement
  // comes a second later, and changes the view.
  if (!eventually([&] { return agent.metric(R"(berth_check_known{kind="cpu_noise"})") == 1; }))
    throw std::runtime_error("the agent does not measure noise: " + agent.log());
}

}  // namespace berth::test
