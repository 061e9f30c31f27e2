// The kubelet's admission beyond its resource managers: the node allocatable, extended resources,
// the Node's labels and taints, and what-ifs.

#include "providers/kubelet/settings.h"
#include "tests/support/desk.h"
#include "tests/support/scene.h"

namespace berth::test {
namespace {

// A Pod named `name`, with more of its spec and of its one container.
std::string pod_with(const std::string& name, const std::string& spec,
                     const std::string& container = "") {
  return fmt::format(
      "{{kind: Pod, metadata: {{name: {}}}, spec: {{containers: [{{name: main, {}}}], "
      "{}}}}}\n---\n",
      name, container, spec);
}

std::string requesting(const std::string& name, const std::string& requests,
                       const std::string& spec = "") {
  return pod_with(name, spec, "resources: {requests: {" + requests + "}}");
}

// The scene's machine has 32 CPUs and 1Ti of memory. Its kubelet reserves CPUs 0 and 16.
struct PlannedScene : Desk {
  PlannedScene() {
    scene.kubelet.allocatable->holdings.memory.clear();
    scene.kubelet.allocatable->holdings.cpus -= cpus("0,16");
    scene.kubelet.state.cpu_checkpoint = {.policy = "static", .shared_pool = scene.topology.online};
    scene.kubelet.state.device_checkpoint = {.resources = {"example.com/gpu"}};
    configure("");
  }
  void configure(const std::string& more) {
    KubeletSettings& settings = scene.kubelet.state.settings = {};
    must(merge_kubelet_config("", "{cpuManagerPolicy: static, reservedSystemCPUs: '0,16'}",
                              settings));
    must(merge_kubelet_config("", more, settings));
    fill_in_defaults(settings);
    save();
  }
  ApiNode& watch_api() {
    scene.api = ApiReading{.node = {.name = "demo",
                                    .allocatable = {{"cpu", Quantity(30)},
                                                    {"memory", Quantity(64 * kGiB)},
                                                    {"pods", Quantity(110)}}}};
    return scene.api->node;
  }
  void save() {
    node = folder.path() + "/node";
    remove_tree(node);
    scene.write_snapshot(node);
  }
  // Empty if the plan is exact.
  std::string caveats(const std::string& manifest, const Words& flags = {}) const {
    const nlohmann::json plan = plan_json(manifest, flags);
    return plan["approximate"] ? plan["notes"].dump() : "";
  }

  Scene scene;
};

TEST_CASE_FIXTURE(PlannedScene,
                  "a plain pod's plan is exact and has no note, also beside other pods") {
  scene.add("web");
  save();
  const nlohmann::json plan =
      plan_json(pod_with("p",
                         "nodeSelector: {kubernetes.io/os: linux}, runtimeClassName: nvidia, "
                         "tolerations: [{operator: Exists}]",
                         "ports: [{containerPort: 80}], resources: {limits: {cpu: 4, memory: 8Gi, "
                         "example.com/rdma: 1}}"));
  CHECK(plan["approximate"] == false);
  CHECK(plan["notes"].empty());
  CHECK(
      has(caveats(requesting("p", "cpu: 20")), "the requests of running pods that are not pinned"));
  for (int i = 0; i < 100; ++i) scene.add(fmt::format("web-{}", i));
  save();
  CHECK(has(caveats(requesting("p", "cpu: 7")), "the requests of running pods"));
}

TEST_CASE_FIXTURE(PlannedScene, "a list of reserved CPUs overrides the amounts") {
  configure("{kubeReserved: {cpu: 1500m}}");
  CHECK(verdicts(requesting("over", "cpu: 30001m") + requesting("all", "cpu: 30")) ==
        "over:OutOfcpu all");
}

TEST_CASE_FIXTURE(PlannedScene,
                  "allocatable memory is less the hard eviction threshold, to the byte") {
  constexpr std::uint64_t kAll = 1024 * kGiB;
  for (const auto& [config, kept] : std::vector<std::pair<std::string, std::uint64_t>>{
           {"", 100 * kMiB},
           {"{evictionHard: {memory.available: 4Gi}, systemReserved: {memory: 1Gi}, kubeReserved: "
            "{memory: 2Gi}}",
            7 * kGiB},
           {"{evictionHard: {memory.available: 12.5%}}", 128 * kGiB},
           // In 32-bit floats, as the kubelet has it.
           {"{evictionHard: {memory.available: 5%}}", 54'975'582'208},
           {"{evictionHard: {memory.available: 100%}}", 0},
           {"{evictionHard: {nodefs.available: 5%}}", 0}}) {
    CAPTURE(config);
    configure(config);
    CHECK(verdicts(requesting("over", fmt::format("memory: {}", kAll - kept + 1)) +
                   requesting("all", fmt::format("memory: {}", kAll - kept))) ==
          "over:OutOfmemory all");
  }
  CHECK(verdicts(requesting("p", "memory: 1000Gi"), {"--eviction-hard=memory.available<10%"}) ==
        "p:OutOfmemory");
  CHECK(has(plan(requesting("p", "cpu: 1"), {"--eviction-hard=memory.available<200%"}).err,
            "not a percentage"));
}

TEST_CASE_FIXTURE(PlannedScene, "maxPods and podsPerCore count the running pods too") {
  const auto admitted = [&](const Words& flags = {}) {
    const nlohmann::json plan = plan_json(
        "{kind: Deployment, metadata: {name: d}, spec: {replicas: 200, template: {spec: "
        "{containers: [{name: a}]}}}}",
        flags);
    CHECK(plan["pods"].back()["reason"] == "OutOfpods");
    return std::ranges::count_if(plan["pods"],
                                 [](const auto& pod) { return pod["admitted"] == true; });
  };
  scene.add("web");
  for (const auto& [config, room] : {std::pair("", 109),
                                     {"{maxPods: 5}", 4},
                                     {"{podsPerCore: 2}", 63},
                                     {"{podsPerCore: 10, maxPods: 150}", 149}}) {
    configure(config);
    CHECK_MESSAGE(admitted() == room, config);
  }
  CHECK(admitted({"--max-pods=20"}) == 19);
}

TEST_CASE_FIXTURE(PlannedScene,
                  "overhead and pod-level resources count as the kubelet counts them") {
  const std::string small = requesting("small", "cpu: 100m");
  CHECK(verdicts(requesting("a", "cpu: 29500m", "overhead: {cpu: 500m}") + small) ==
        "a small:OutOfcpu");
  CHECK(verdicts(requesting("a", "cpu: 1", "resources: {requests: {cpu: 30}}") + small) ==
        "a small:OutOfcpu");
  CHECK(verdicts(pod_with("a", "resources: {limits: {cpu: 30}}") + small) == "a small:OutOfcpu");
  // Where containers request it, a pod-level limit is not the request.
  CHECK(verdicts(requesting("a", "cpu: 1", "resources: {limits: {cpu: 30}}") + small) == "a small");
  CHECK(has(caveats(pod_with("a", "resources: {limits: {cpu: 31}}"), {"--kubelet-version=1.33"}),
            "PodLevelResources is off"));

  const std::string sandboxed = requesting("a", "cpu: 30", "runtimeClassName: kata");
  CHECK(has(caveats(sandboxed), "the overhead of its RuntimeClass kata"));
  CHECK(
      verdicts(sandboxed +
               "{kind: RuntimeClass, metadata: {name: kata}, overhead: {podFixed: {cpu: 250m}}}") ==
      "a:OutOfcpu");
  CHECK(verdicts(pod_with("a", "") + "{kind: LimitRange, metadata: {name: r}, spec: {limits: "
                                     "[{type: Container, default: {cpu: 31}}]}}") == "a:OutOfcpu");
}

TEST_CASE_FIXTURE(PlannedScene, "host ports") {
  const auto binding = [](const std::string& name, const std::string& port,
                          const std::string& spec = "") {
    return pod_with(name, spec, "ports: [{" + port + "}]");
  };
  const std::string first = binding("a", "containerPort: 1, hostPort: 53, hostIP: 10.0.0.1");
  CHECK(verdicts(first + binding("udp", "containerPort: 1, hostPort: 53, protocol: UDP") +
                 binding("ip", "containerPort: 1, hostPort: 53, hostIP: 10.0.0.2") +
                 binding("any", "containerPort: 1, hostPort: 53") +
                 binding("inside", "containerPort: 53") +
                 binding("host", "containerPort: 53", "hostNetwork: true")) ==
        "a udp ip any:NodePorts inside host:NodePorts");
  CHECK(caveats(first) == "");
  scene.add("dns");
  save();
  CHECK(has(caveats(first), "whether a running pod has its host ports"));
  watch_api();
  scene.api->pods = {{.spec = {.ref = scene.runtime_pod("dns").ref,
                               .containers = {{.name = "main"}},
                               .host_ports = {{.port = 53}}}}};
  save();
  CHECK(has(plan(first).out, "needs the host port 53/TCP, which ns/dns has"));
}

TEST_CASE_FIXTURE(PlannedScene, "extended resources that no device plugin offers") {
  const auto verdict = [&](const std::string& limits) { return verdicts(pod_yaml("p", limits)); };
  CHECK(verdict("example.com/seat: 1") == "p");
  CHECK(has(caveats(pod_yaml("p", "example.com/seat: 1")), "its request of example.com/seat"));
  CHECK(
      has(caveats(pod_yaml("p", "ephemeral-storage: 900Ti")), "its request of ephemeral-storage"));
  CHECK(verdict("amd.com/gpu: 1") == "p:OutOfamd.com/gpu");
  CHECK(verdict("gpu.intel.com/i915: 1") == "p:OutOfgpu.intel.com/i915");
  CHECK(verdict("nvidia.com/gpu: 1") == "p");
  CHECK(gpu_vendor_of("nvidia.com/A100") == kVendorNvidia);
  CHECK(!gpu_vendor_of("nvidia.com/hostdev"));
  CHECK(verdict("hugepages-1Gi: 1Gi, cpu: 1") == "p:OutOfhugepages-1Gi");

  scene.kubelet.state.device_checkpoint->resources.insert("example.com/fpga");
  watch_api().allocatable.insert({{"example.com/seat", Quantity(2)},
                                  {"ephemeral-storage", Quantity(kGiB)},
                                  {"example.com/gone", Quantity(0)}});
  save();
  CHECK(verdict("example.com/fpga: 1") == "p:UnexpectedAdmissionError");
  CHECK(verdicts(pod_yaml("a", "example.com/seat: 2") + pod_yaml("b", "example.com/seat: 1")) ==
        "a b:OutOfexample.com/seat");
  CHECK(caveats(pod_yaml("a", "example.com/seat: 2, ephemeral-storage: 1Gi")) == "");
  for (const std::string resource : {"example.com/other", "example.com/gone", "nvidia.com/gpu"})
    CHECK(verdict(resource + ": 1") == "p:OutOf" + resource);
  CHECK(verdict("ephemeral-storage: 2Gi") == "p:OutOfephemeral-storage");
  CHECK(verdict("nvidia.com/gpumem: 6000, nvidia.com/gpucores: 40") == "p");
  CHECK(verdict("deviceclass.resource.kubernetes.io/gpu.example.com: 1") == "p");
}

TEST_CASE_FIXTURE(PlannedScene, "with the API source, other pods' requests count") {
  scene.add("web");
  watch_api();
  scene.api->pods = {
      {.spec = {.ref = scene.runtime_pod("web").ref,
                .containers = {{.name = "main", .requests = {{"cpu", Quantity(20)}}}},
                .overhead = {{"memory", Quantity(kGiB)}}}}};
  save();
  const std::string pods = requesting("cpu", "cpu: 10001m") + requesting("memory", "memory: 64Gi") +
                           requesting("rest", "cpu: 10, memory: 63Gi");
  CHECK(verdicts(pods) == "cpu:OutOfcpu memory:OutOfmemory rest");
  CHECK(caveats(pods) == "");
}

TEST_CASE_FIXTURE(PlannedScene, "node selectors, affinity and taints") {
  const auto affinity = [](const std::string& terms) {
    return "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: "
           "{nodeSelectorTerms: [" +
           terms + "]}}}";
  };
  const auto expression = [&](const std::string& one) {
    return affinity("{matchExpressions: [{" + one + "}]}");
  };
  const std::vector<std::pair<std::string, std::string>> specs = {
      {"nodeSelector: {pool: gpu}", ""},
      {"nodeSelector: {pool: cpu}", ":NodeAffinity"},
      {"nodeSelector: {zone: a}", ":NodeAffinity"},
      {expression("key: pool, operator: In, values: [a, gpu]"), ""},
      {expression("key: pool, operator: NotIn, values: [gpu]"), ":NodeAffinity"},
      {expression("key: zone, operator: NotIn, values: [a]"), ""},
      {expression("key: zone, operator: Exists"), ":NodeAffinity"},
      {expression("key: zone, operator: DoesNotExist"), ""},
      {expression("key: gpus, operator: Gt, values: ['3']"), ""},
      {expression("key: gpus, operator: Lt, values: ['4']"), ":NodeAffinity"},
      {affinity("{}, {matchExpressions: [{key: pool, operator: Exists}]}"), ""},
      {affinity("{matchFields: [{key: metadata.name, operator: In, values: [other]}]}"),
       ":NodeAffinity"},
      {"nodeName: other", ":NodeName"}};
  for (const auto& [spec, reason] : specs)
    CHECK_MESSAGE(has(caveats(pod_with("p", spec)), "Not judged for default/p: its "), spec);
  CHECK(verdicts(pod_with("p", "nodeName: other"), {"--node-name=demo"}) == "p:NodeName");
  CHECK(caveats(pod_with("p", "nodeSelector: {pool: gpu}"), {"--node-labels=pool=gpu"}) == "");
  CHECK(verdicts(pod_with("p", "nodeSelector: {kubernetes.io/os: windows}") +
                 pod_with("q", "os: {name: windows}")) == "p:NodeAffinity q:PodOSNotSupported");

  watch_api().labels = {{"pool", "gpu"}, {"gpus", "4"}};
  save();
  for (const auto& [spec, reason] : specs) {
    CHECK_MESSAGE(verdicts(pod_with("p", spec)) == 'p' + reason, spec);
    CHECK(caveats(pod_with("p", spec)) == "");
  }
  CHECK(has(
      caveats(pod_with("p",
                       "affinity: {podAntiAffinity: "
                       "{requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: a}]}}")),
      "pod affinity"));

  scene.api->node.taints = {{"gpu", "yes", "NoSchedule"}, {"slow", "", "PreferNoSchedule"}};
  save();
  CHECK(verdicts(pod_with("none", "") + pod_with("named", "nodeName: demo") +
                 pod_with("equal", "tolerations: [{key: gpu, value: 'yes'}]") +
                 pod_with("other", "tolerations: [{key: gpu, value: 'no'}]") +
                 pod_with("effect", "tolerations: [{operator: Exists, effect: NoExecute}]")) ==
        "none:TaintToleration named equal other:TaintToleration effect:TaintToleration");
  scene.api->node.taints = {{"example.com/gpu", "", "NoSchedule"}};
  save();
  CHECK(has(caveats(pod_yaml("p", "example.com/gpu: 1")), "ExtendedResourceToleration"));
  scene.api->node.taints = {{"gpu", "", "NoExecute"}};
  save();
  CHECK(verdicts(pod_with("named", "nodeName: demo")) == "named:TaintToleration");
  scene.api->node.taints = {{"node.kubernetes.io/unschedulable", "", "NoSchedule"}};
  save();
  CHECK(verdicts(pod_with("p", "") + "{kind: DaemonSet, metadata: {name: d}, spec: {template: "
                                     "{spec: {containers: [{name: a}]}}}}") ==
        "p:TaintToleration d-0");
}

TEST_CASE_FIXTURE(PlannedScene, "a what-if says if the kubelet would not start with it") {
  configure("{systemReserved: {memory: 924Mi}}");
  const std::string pod = pod_with("p", "");
  const std::string policy = "--memory-manager-policy=Static";
  for (const auto& [flags, cause] : std::vector<std::pair<Words, std::string>>{
           {{policy}, "has 0 of reservedMemory, which must equal the 1Gi"},
           {{policy, "--reserved-memory=0:memory=1Gi", "--kube-reserved=memory=1Gi"},
            "must equal the 2Gi"},
           {{policy, "--reserved-memory=0:memory=1Gi;1:memory=0"}, "has no memory on NUMA node 1"},
           {{policy, "--reserved-memory=0:memory=1Gi,hugepages-2Mi=2Mi"}, "has hugepages-2Mi"},
           {{"--system-reserved=memory=2Ti"}, "more than the machine has"},
           {{"--system-reserved=mem=4Gi"}, "no reservable resource 'mem'"},
           {{"--eviction-hard=memory.availble<4Gi"}, "no eviction signal"},
           {{"--cpu-manager-policy-options=strict-cpu-reservation=true", "--kubelet-version=1.33",
             "--feature-gates=CPUManagerPolicyBetaOptions=false"},
            "CPUManagerPolicyBetaOptions"},
           {{"--topology-manager-policy=restricted",
             "--topology-manager-policy-options=prefer-closest-numa-nodes=true",
             "--kubelet-version=1.27"},
            "TopologyManagerPolicyAlphaOptions"},
           {{"--cpu-manager-policy=none", "--cpu-manager-policy-options=full-pcpus-only=true"},
            "takes no cpuManagerPolicyOptions"},
           {{"--cpu-manager-policy-options=align-by-socket=true"}, "needs the feature gate"},
           {{"--cpu-manager-policy-options=strict-cpu-reservation=true", "--kubelet-version=1.32"},
            "needs the feature gate"}}) {
    const std::string said = caveats(pod, flags);
    CHECK_MESSAGE((has(said, "A kubelet would not start") && has(said, cause)), said);
  }
  CHECK(
      !has(caveats(pod, {policy, "--reserved-memory=0:memory=512Mi;1:memory=512Mi"}), "not start"));
  CHECK(has(
      plan(pod,
           {"--cpu-manager-policy-options=full-pcpus-only=true,distribute-cpus-across-cores=true"})
          .err,
      "would not start: distribute-cpus-across-cores does not go with full-pcpus-only"));
  CHECK(caveats(pod, {"--cpu-manager-policy-options=align-by-socket=true",
                      "--feature-gates=CPUManagerPolicyAlphaOptions=true"}) == "");
  CHECK(has(plan_json(pod, {"--cpu-manager-policy=none"})["notes"].dump(),
            "delete the kubelet's cpu_manager_state first"));
}

TEST_CASE_FIXTURE(PlannedScene, "a plan warns of a kubelet that would take hours") {
  file("node/topology.xml", demo::Machine{.nodes_per_socket = 17, .cores_per_node = 1}.hwloc_xml());
  const auto said = [&](const std::string& limits, const std::string& version,
                        const std::string& policy) {
    return caveats(pod_yaml("p", limits),
                   {"--kubelet-version", version, "--topology-manager-policy", policy,
                    "--topology-manager-policy-options=max-allowable-numa-nodes=34"});
  };
  CHECK(has(said("example.com/gpu: 1", "1.35", "single-numa-node"), "may take hours"));
  CHECK(said("example.com/gpu: 1", "1.36", "single-numa-node") == "");
  CHECK(has(said("cpu: 1, memory: 1Gi", "1.36", "best-effort"), "may take hours"));
  CHECK(said("cpu: 1, memory: 1Gi", "1.36", "none") == "");
  CHECK(said("cpu: 100m", "1.35", "best-effort") == "");
  CHECK(occurrences(caveats(pod_yaml("p", ""), {"--topology-manager-policy=restricted"}),
                    "would not start: the machine has 34 NUMA nodes") == 1);
}

TEST_CASE_FIXTURE(PlannedScene,
                  "on cores of unequal width, the kubelet's fault is predicted and not copied") {
  const auto object = [](const char* type, int index, int mask, const std::string& inside = "") {
    return fmt::format(
        R"(<object type="{0}" os_index="{1}" cpuset="{2:#x}" complete_cpuset="{2:#x}" nodeset="0x1" complete_nodeset="0x1">{3}</object>)",
        type, index, mask, inside);
  };
  file("node/topology.xml",
       "<topology version=\"2.0\">" +
           object("Machine", 0, 0xf,
                  object("NUMANode", 0, 0xf) +
                      object("Package", 0, 0xf,
                             object("Core", 0, 0x3, object("PU", 0, 0x1) + object("PU", 1, 0x2)) +
                                 object("Core", 1, 0x4, object("PU", 2, 0x4)) +
                                 object("Core", 2, 0x8, object("PU", 3, 0x8)))) +
           "</topology>");
  file("node/allocatable.json", R"({"cpu_ids": [1, 2, 3]})");
  const std::string pod = pod_yaml("p", "cpu: 2, memory: 1Gi");
  const nlohmann::json plan = plan_json(pod);
  CHECK(plan["pods"][0]["containers"][0]["cpus"] == "0-1");
  CHECK(has(plan["notes"].dump(), "unequal numbers of threads"));
  CHECK(plan_json(pod, {"--policy=static"})["pods"][0]["containers"][0]["cpus"] == "1-2");
}

TEST_CASE_FIXTURE(PlannedScene, "a pod that asks for whole CPUs and gets none is told why") {
  const auto why = [&](const std::string& manifest, const Words& flags = {}) {
    return plan_json(manifest, flags)["pods"][0]["explanation"].get<std::string>();
  };
  const std::string whole = "resources: {limits: {cpu: 2, memory: 1Gi}}";
  CHECK(has(why(pod_with("p", "initContainers: [{name: setup}]", whole)),
            "Burstable, since setup has no cpu limit and no memory limit"));
  CHECK(has(
      why(pod_with("p", "", "resources: {limits: {cpu: 2, memory: 2Gi}, requests: {memory: 1Gi}}")),
      "main has a memory request below its limit"));
  CHECK(has(why(pod_with("p", whole, whole)), "pod-level resources gets none"));
  CHECK(has(why(pod_with("p", whole)), "The pod asks for whole CPUs"));
  CHECK(has(why(pod_with("p", "", whole), {"--cpu-manager-policy=none"}),
            "set cpuManagerPolicy to static"));
  CHECK(has(why(pod_with("p", "", whole),
                {"--config",
                 file("c.yaml", "policies: [{policy: closest, rules: [{class: shared_cores}]}]")}),
            "give it the class dedicated_cores"));
  CHECK(!has(why(pod_with("p", "", whole)), "whole CPUs"));
  CHECK(!has(why(requesting("p", "cpu: 1500m")), "whole CPUs"));
}

TEST_CASE_FIXTURE(PlannedScene,
                  "equal replicas are folded, and a rule for one of them still counts") {
  const std::string replicas =
      "{kind: Deployment, metadata: {name: d}, spec: {replicas: 2000, template: {spec: "
      "{containers: "
      "[{name: a, resources: {limits: {cpu: 20, memory: 1Gi}}}]}}}}";
  const Output output = plan(replicas);
  CHECK(has(output.out, "default/d-1 and 1998 more  refused"));
  CHECK(has(output.out, "1 admitted, 1999 refused"));
  CHECK(occurrences(output.out, "\n") < 20);
  const nlohmann::json pods = plan_json(
      replicas,
      {"--config",
       file("c.yaml",
            "policies: [{policy: closest, rules: [{match: {pod: d-7}}, {align: numa}]}]")})["pods"];
  CHECK(pods[6]["admitted"] == false);
  CHECK(pods[7]["admitted"] == true);
}

}  // namespace
}  // namespace berth::test
