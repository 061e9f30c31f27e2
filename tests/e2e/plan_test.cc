#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <filesystem>

#include "tests/support/desk.h"

namespace berth::test {
namespace {

using nlohmann::json;

TEST_CASE("plan gives the pods of a recorded node what its kubelet gave them") {
  const std::string all = must(read_file(recording("busy/pods.yaml"))) + "---";
  std::string pods;
  for (const char* name : {"{name: trainer,", "{name: split,", "{name: mesh,"}) {
    const std::size_t begin = all.rfind("---", all.find(name));
    pods += all.substr(begin, all.find("---", begin + 3) - begin);
  }
  const json plan = Desk().plan_json(pods, {"--kubelet-version", "1.34"})["pods"];
  CHECK(plan[0]["containers"][0]["cpus"] == "2-3");
  CHECK(plan[1]["containers"][0]["cpus"] == "4-6");
  CHECK(plan[1]["containers"][0]["memory_nodes"] == json{1});
  CHECK(plan[2]["containers"][0]["cpus"] == "1");
}

TEST_CASE("a refusal names the constraint and the largest request that fits") {
  const Desk desk;
  const std::string pods = pod_yaml("first", "cpu: 2, memory: 64Mi") +
                           pod_yaml("holder", "example.com/gpu: 1, cpu: 3, memory: 64Mi") +
                           pod_yaml("late", "cpu: 2, memory: 64Mi, example.com/gpu: 1");
  const Output output =
      desk.plan(pods, {"--topology-manager-policy", "single-numa-node", "-o", "json"});
  CHECK(output.status == 1);
  const json plan = json::parse(output.out);
  CHECK(plan["approximate"] == false);
  CHECK(plan["pods"][2]["reason"] == "TopologyAffinityError");
  CHECK(plan["pods"][2]["explanation"] ==
        "Container main needs 1 example.com/gpu and 2 CPUs on one NUMA node: NUMA node 0 has 1 "
        "example.com/gpu free but 1 CPU, NUMA node 1 has no example.com/gpu and 1 CPU. The largest "
        "request that would fit has 1 CPU.");
  CHECK(plan["details"][2]["largest_fits"][0]["requests"] == json{{"cpu", "1"}});
  CHECK(desk.plan(pods).status == 0);
  CHECK(desk.plan_json(pod_yaml("p", "nvidia.com/gpu: 1"))["pods"][0]["reason"] ==
        "OutOfnvidia.com/gpu");
  CHECK(desk.plan_json(pod_yaml("p", "cpu: 7500m"))["pods"][0]["reason"] == "OutOfcpu");
}

TEST_CASE("plan says where the kubelet picks at random") {
  const json plan = Desk().plan_json(pod_yaml("a", "example.com/gpu: 1") + pod_yaml("b", "cpu: 1"),
                                     {"--topology-manager-policy", "none"});
  CHECK(has(plan["pods"][0]["explanation"].get<std::string>(),
            "picks 1 of 2 example.com/gpu at random, from NUMA nodes 0-1"));
  CHECK(plan["details"][1]["certain"] == false);
}

TEST_CASE("the checkpoints show what List does not, and without them a plan is approximate") {
  Desk desk;
  desk.copy("empty");
  desk.file(
      "node/list.json",
      R"({"pod_resources": [{"name": "old", "namespace": "ns", "containers": [{"name": "main", "cpu_ids": [1],
      "memory": [{"memory_type": "memory", "size": 1024, "topology": {"nodes": [{}]}}],
      "devices": [{"resource_name": "example.com/nic", "device_ids": ["0000:42:00.0"], "topology": {"nodes": [{}]}}]}]}]})");
  desk.file("node/cpu_manager_state",
            R"({"policyName": "static", "entries": {"u": {"main": "1", "init": "1-3"}}})");
  // The pod with UID "gone" has left, and the kubelet will free its node at the next admission.
  desk.file("node/memory_manager_state", R"({"policyName": "Static", "machineState": {
      "0": {"numberOfAssignments": 1, "cells": [0], "memoryMap": {"memory": {"reserved": 1024}}},
      "1": {"numberOfAssignments": 1, "cells": [1], "memoryMap": {"memory": {"reserved": 2500000000}}}},
      "entries": {"u": {"main": [{"numaAffinity": [0], "type": "memory", "size": 1024}]},
                  "gone": {"main": [{"numaAffinity": [1], "type": "memory", "size": 2500000000}]}}})");
  desk.file("node/kubelet_internal_checkpoint", R"({"Data": {"PodDeviceEntries": [
      {"PodUID": "u", "ContainerName": "main", "ResourceName": "example.com/nic", "DeviceIDs": {"0": ["0000:42:00.0"]}},
      {"PodUID": "u", "ContainerName": "init", "ResourceName": "example.com/gpu", "DeviceIDs": {"0": ["0000:41:00.0"]}}]}})");
  const std::string pods =
      pod_yaml("a", "cpu: 2, memory: 1Gi") + pod_yaml("b", "example.com/gpu: 2");
  json plan = desk.plan_json(pods);
  CHECK(plan["approximate"] == false);
  CHECK(plan["pods"][0]["containers"][0] == json{{"name", "main"},
                                                 {"cpus", "4-5"},
                                                 {"memory_nodes", {1}},
                                                 {"device_nodes", json::object()}});
  CHECK(plan["pods"][1]["admitted"] == false);
  for (const char* name : {"/cpu_manager_state", "/kubelet_internal_checkpoint"})
    std::filesystem::remove(desk.node + name);
  plan = desk.plan_json(pods);
  CHECK(plan["approximate"] == true);
  CHECK(plan["pods"][0]["containers"][0]["cpus"] == "2-3");
  CHECK(plan["pods"][1]["admitted"] == true);
}

TEST_CASE("a snapshot's kubelet config may be wrapped, and no other file reads as the defaults") {
  Desk desk;
  desk.copy("empty");
  const std::string settings =
      R"({"cpuManagerPolicy": "static", "topologyManagerPolicy": "single-numa-node"})";
  const std::string wide = pod_yaml("wide", "cpu: 5, memory: 1Gi");
  for (const auto& [text, approximate] :
       {std::pair("{kubeletconfig: " + settings + '}', false),
        {"{kind: ConfigMap, data: {kubelet: '" + settings + "'}}", false},
        {"{kind: KubeletConfig, spec: {kubeletConfig: " + settings + "}}", true}}) {
    desk.file("node/kubelet-config.yaml", text);
    const json plan = desk.plan_json(wide);
    CHECK(plan["pods"][0]["reason"] == "TopologyAffinityError");
    CHECK(plan["approximate"] == approximate);
  }
  desk.file("node/kubelet-config.yaml", "kind: Config\nclusters: []\n");
  const Output output = desk.plan(wide);
  CHECK(has(output.err, "kubelet-config.yaml: is a kubeconfig"));
  CHECK(has(output.out, "approximate"));
}

TEST_CASE("a plan shows what it assumes of the kubelet") {
  Desk desk;
  desk.copy("empty");
  const std::string pod = pod_yaml("a", "cpu: 1, memory: 1Gi");
  CHECK(has(desk.plan(pod).out, "kubelet 1.36, assumed (CPU"));
  CHECK(desk.plan_json(pod)["kubelet_version_assumed"] == true);
  CHECK(has(desk.plan(pod, {"--kubelet-version=1.34"}).out, "kubelet 1.34 (CPU"));

  desk.file(
      "node/snapshot.json",
      R"({"format": 1, "partial_kubelet_config": true, "kubelet_flags_unseen": true, "kubelet_version": "v1.33.2"})");
  desk.file("node/cpu_manager_state", R"({"policyName": "static", "defaultCpuSet": "1-7"})");
  const json plan = desk.plan_json(pod);
  CHECK(plan["kubelet_version"] == "1.33");
  CHECK(plan["kubelet_version_assumed"] == false);
  CHECK(has(plan["notes"].dump(), "--cpu-manager-policy-options=strict-cpu-reservation=true"));
  CHECK(has(plan["notes"].dump(), "no flag overrides its config files"));
  CHECK(plan["pools"]["shared"] == "2-7");
}

TEST_CASE("flags can ask what a kubelet with other settings would do") {
  Desk desk;
  desk.node = recording("defaults");
  const std::string pod = pod_yaml("p", "cpu: 2, memory: 1Gi");
  CHECK(desk.plan_json(pod)["pods"][0]["containers"][0]["cpus"] == "");
  CHECK(has(desk.plan(pod, {"--policy=static", "--topology-manager-policy=none"}).err,
            "is for predicting the kubelet"));
  CHECK(has(desk.plan(pod, {"--cpu-manager-policy", "static"}).err, "give --reserved-cpus"));
  const json container =
      desk.plan_json(pod, {"--cpu-manager-policy=static", "--reserved-cpus=0-1",
                           "--memory-manager-policy=Static", "--reserved-memory=0:memory=2500Mi",
                           "--topology-manager-policy=restricted"})["pods"][0]["containers"][0];
  CHECK(container["cpus"] == "4-5");
  CHECK(container["memory_nodes"] == json{1});
  for (const auto& [flag, cause] : {std::pair("--topology-manager-policy=tight", "not one of"),
                                    {"--cpu-manager-policy-options=full-cores=true", "unknown"},
                                    {"--cpu-manager-policy-options=full-pcpus-only", "NAME=VALUE"},
                                    {"--kubelet-version=2", "version"},
                                    {"--reserved-cpus=900", "has only CPUs 0-7"},
                                    {"--compare", "--config"}}) {
    const Output output = desk.plan(pod, {flag});
    CHECK(output.status == 2);
    CHECK_MESSAGE(has(output.err, cause), output.err);
  }
}

TEST_CASE("manifests are read as people have them") {
  const Desk desk;
  const std::string manifest =
      "\xef\xbb\xbf"
      R"(# A chart's output.
---
kind: Service
---
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replicas: "2"
  template: &template
    spec:
      containers:
      - name: main
        resources:
          limits: &size {cpu: 1000m, memory: 0.0625Gi}
          requests: {<<: *size, memory: 67108864, cpu: 1e0}
---
{"kind": "List", "items": [
	{"kind": "StatefulSet", "metadata": {"name": "db"}, "spec": {"template": {"spec": {"containers": [{"name": "a"}]}}}},
	{"kind": "Job", "metadata": {"name": "job"}, "spec": {"parallelism": 5, "completions": 2, "template": {"spec": {"containers": [{"name": "a"}]}}}},
	{"kind": "CronJob", "metadata": {"name": "cron"}, "spec": {"jobTemplate": {"spec": {"template": {"spec": {"containers": [{"name": "a"}]}}}}}}]}
---
kind: Pod
metadata: {name: refused, uid: abc, creationTimestamp: null}
spec: {containers: [{name: a, resources: {}}]}
status: {phase: Failed, reason: TopologyAffinityError}
)";
  const Output output = run({"/bin/sh", "-c",
                             fmt::format("sed 's/$/\\r/' {} | {} plan --from {} -o json -",
                                         desk.file("m", manifest), built("berth"), desk.node)});
  REQUIRE_MESSAGE(output.status == 0, output.err);
  CHECK(has(output.err, "standard input:3: left out a Service"));
  std::string seen;
  const json plan = json::parse(output.out);
  for (const json& pod : plan["pods"])
    seen += fmt::format("{}={} ", pod["pod"].get<std::string>(),
                        pod["containers"][0]["cpus"].get<std::string>());
  CHECK(seen == "web-0=1 web-1=2 db-0= job-0= job-1= cron-0= refused= ");
}

TEST_CASE("a malformed manifest gets file, line and cause") {
  const Desk desk;
  for (const auto& [manifest, cause] : std::vector<std::pair<std::string, std::string>>{
           {pod_yaml("p", "memory: 1GB"), "pods.yaml:7: memory: '1GB' is not a quantity"},
           {pod_yaml("p", "cpu: -1"), "pods.yaml:7: cpu: '-1' is negative"},
           {pod_yaml("p", "cpus: 1"), "pods.yaml:7: unknown resource 'cpus'; did you mean 'cpu'?"},
           {pod_yaml("p", "a.b/c: 0.5"), "pods.yaml:7: a.b/c: 500m is not a whole number"},
           {pod_yaml("p", "cpu: 1}\n      requests: {cpu: 2"),
            "pods.yaml:8: cpu: the request of 2 is above the limit of 1"},
           {pod_yaml("p", "}\n      limit: {cpu: 2"),
            "pods.yaml:8: unknown key 'limit'; did you mean 'limits'?"},
           {pod_yaml("p", "}\n    limits: {cpu: 2"),
            "pods.yaml:8: limits: a container has its limits and requests under 'resources'"},
           {"kind: Pod\nmetadata: {name: p}\n", "pods.yaml:1: the pod has no containers"},
           {"kind: Pod\nspec: {initcontainers: []}",
            "pods.yaml:2: unknown key 'initcontainers'; did you mean 'initContainers'?"},
           {"kind: pod\n", "pods.yaml:1: kind: 'pod' is not spelt"},
           {"metadata: {}\n", "pods.yaml:1: has no kind"},
           {"kind: Pod\nspec: [\n", "pods.yaml:3: not valid YAML"},
           {"{\"kind\": \"Pod\"},\n", "pods.yaml:1: not valid YAML"},
           {"&a {kind: List, items: [*a, *a, *a, *a, *a, *a, *a, *a, *a, *a]}",
            "pods.yaml:1: an alias is inside the value that it names"},
           {"kind: Deployment\nmetadata: {name: d}\nspec: {replicas: 99999999}",
            "more than 2000 pods"},
           {"# nothing\n", "the manifests have no pods"}}) {
    const Output output = desk.plan(manifest);
    CHECK(output.status == 2);
    CHECK_MESSAGE(has(output.err, cause), output.err);
    CHECK(output.out.empty());
  }
}

TEST_CASE("compare shows two policies side by side") {
  const Desk desk;
  const std::string pod = pod_yaml("p", "cpu: 1, memory: 64Mi");
  const Output output = desk.plan(pod, {"--compare", "--policy", "closest"});
  CHECK(
      has(output.out, "A: kubelet 1.36, assumed (CPU static, memory Static, topology best-effort"));
  CHECK(has(output.out, "container)\nB: closest\n"));
  CHECK(has(output.out, "default/p  1, memory@0            4, memory@1"));
  const json plan = desk.plan_json(pod, {"--compare", "--config", "examples/policies/dpdk.yaml",
                                         "--config", "examples/policies/online-and-batch.yaml"});
  CHECK(plan["details"][0]["containers"][0]["pool"] == "");
  CHECK(plan["compared_with"]["details"][0]["containers"][0]["pool"] == "share");
}

TEST_CASE("the example policies do what they say") {
  Desk desk;
  const auto details = [&](const std::string& name, const std::string& pods) {
    CHECK(berth({"config", "check", "examples/policies/" + name}).status == 0);
    return desk.plan_json(pods, {"--config", "examples/policies/" + name});
  };
  const std::string dataplane = "labels: {app.kubernetes.io/component: dataplane}";
  json plan = details(
      "dpdk.yaml",
      pod_yaml("fwd", "cpu: 4, memory: 1Gi, hugepages-2Mi: 64Mi, example.com/nic: 1", dataplane) +
          pod_yaml("two", "cpu: 4, memory: 1Gi", dataplane) +
          pod_yaml("bgp", "cpu: 1, memory: 64Mi"));
  CHECK(plan["pods"][0]["containers"][0]["cpus"] == "4-7");
  CHECK(plan["pods"][0]["containers"][0]["device_nodes"]["example.com/nic"] == json{1});
  CHECK(plan["pods"][1]["admitted"] == false);
  CHECK(plan["pools"] == json{{"shared", "1-3"}});
  plan = details("online-and-batch.yaml",
                 pod_yaml("shop", "cpu: 1", "namespace: web") + pod_yaml("job", ""));
  CHECK(plan["pools"] == json{{"reclaim", "1-3"}, {"system", "0"}, {"web", "4-7"}});

  const WholeNode gpus;
  const Output output =
      berth(Words{"plan", "-o", "json", "--config", "examples/policies/gpu-training.yaml",
                  desk.file("gpu.yaml", pod_yaml("t", "cpu: 8, memory: 8Gi, nvidia.com/gpu: 1",
                                                 "namespace: ml-a") +
                                            pod_yaml("w", "cpu: 2, memory: 1Gi"))} +
            gpus.flags());
  plan = json::parse(output.out);
  CHECK(has(plan["pods"][0]["explanation"].get<std::string>(),
            "on NUMA node 0, memory on NUMA node 0, 1 GPU on NUMA node 0 (by rule training; in 1 "
            "L3 group)"));
  CHECK(plan["pods"][1]["containers"][0]["cpus"] == "");
}

TEST_CASE("sections are chosen by node name, GPU product and label") {
  const Desk desk;
  const std::string config = desk.file("c.yaml", R"(node_labels: {zone: a}
policies:
  - {policy: static, nodes: {name: 'db-.*'}}
  - {policy: static, nodes: {gpu_product: 'NVIDIA H.*'}}
  - {policy: pools, nodes: {labels: {zone: b}}}
  - {policy: closest, nodes: {labels: {zone: [a, c]}}}
)");
  const auto policy = [&](const Words& flags) {
    return desk.plan_json(pod_yaml("p", ""), Words{"--config", config} + flags)["policy"];
  };
  CHECK(policy({}) == "closest (the section at line 6)");
  CHECK(policy({"--node-name", "db-1"}) == "static (the section at line 3)");
  CHECK(policy({"--node-labels", "zone=b"}) == "pools (the section at line 5)");
  CHECK(has(desk.plan(pod_yaml("p", ""), {"--config", config, "--node-labels", "zone=d"}).err,
            "no section of the policy file fits"));
}

TEST_CASE("config check reports a policy's mistakes, and rules that can never match") {
  const Desk desk;
  const auto check = [&](const std::string& rest) {
    return berth({"config", "check", desk.file("c.yaml", "policies:\n- policy: " + rest)});
  };
  for (const auto& [rest, cause] : std::vector<std::pair<std::string, std::string>>{
           {"closet", "c.yaml:2: unknown policy 'closet'; did you mean 'closest'?"},
           {"closest\n  options: {smt_sharing: maybe}",
            "c.yaml:3: smt_sharing: 'maybe' is not true or false"},
           {"static\n  options: {full-pcpus-only: true}", "did you mean 'full_pcpus_only'?"},
           {"static\n  options: {full_pcpus_only: true, distribute_cpus_across_cores: true}",
            "does not go with"},
           {"static\n  rules: [{align: numa}]", "policy static has no use for align"},
           {"closest\n  rules: [{class: reclaimed_cores}]", "needs policy pools"},
           {"closest\n  rules: [{groups: [{cpu: 2}]}]", "groups: cpu: is not name, cpus"},
           {"closest\n  rules: [{match: {pod: '*'}}]", "not an RE2 expression"},
           {"pools\n  pools: {a: {min_cpus: 4, max_cpus: 2}}", "max_cpus is below"},
           {"closest\n  rules:\n  - match: {namespace: 'ml.*'}\n  - match: {namespace: "
            "'ml-a|ml-b.*', pod: x}",
            "c.yaml:5: this rule can never match: all that it matches goes to the rule at line 4"},
           {"closest\n  rules:\n  - match: {qos: Guaranteed}\n  - match: {qos: B.*}\n  - name: "
            "rest",
            "c.yaml:6: this rule can never match"},
           {"closest\n  rules: [{match: {qos: guaranteed}}]", "its qos matches none"},
           {"closest\n  rules: [{match: {namespace: ML}}]", "no namespace can be named 'ML'"},
           {"closest\n- {policy: pools, nodes: {name: a}}",
            "c.yaml:3: this section can never apply"}}) {
    const Output output = check(rest);
    CHECK(output.status == 1);
    CHECK_MESSAGE(has(output.err, cause), output.err);
  }
  CHECK(check("closest\n  rules:\n  - match: {namespace: 'ml.*', labels: {a: b}}\n  - match: {pod: "
              "'ab.*'}\n  - match: {pod: 'ab?c'}\n  - match: {namespace: ml}")
            .status == 0);
}

TEST_CASE("the agent plans on its live view, changes nothing, and shows what still fits") {
  WholeNode whole;
  const Agent agent(whole.flags());
  WholeNode::wait_for_all_sources(agent);
  const std::string series =
      R"(berth_numa_largest_exclusive_request{numa_node="1",resource="cpu"})";
  CHECK(agent.metric(series) == 32);
  const Desk desk;
  const Words arguments = {"plan", "--topology-manager-policy=single-numa-node",
                           desk.file("p.yaml", pod_yaml("p", "cpu: 32, memory: 1Gi"))};
  const std::uint64_t revision = agent.node().revision();
  CHECK(agent.ask(arguments).status == 0);
  CHECK(agent.ask(arguments).status == 0);
  CHECK(agent.node().revision() == revision);
  whole.node.add({.namespace_name = "ml",
                  .name = "more",
                  .cpus = whole.node.machine().cores(1, 0, 3),
                  .node = 1});
  must(whole.node.publish());
  agent.wait_for_read();
  CHECK(agent.metric(series) == 26);
  CHECK(has(agent.ask(arguments).out, "TopologyAffinityError"));
  v1::PlanRequest empty_pod;
  empty_pod.add_pods();
  CHECK(absl::IsInvalidArgument(
      connect(agent.socket())
          ->ask<v1::PlanResponse>({"/berth.v1.NodeService/Plan"}, empty_pod, 10s)
          .status()));
}

TEST_CASE("the example plugin is asked for hints, whichever way it registers") {
  const WholeNode whole;
  const Desk desk;
  const std::string config = desk.file(
      "c.yaml", "policies: [{policy: closest, rules: [{match: {pod: x}, external: cpu}]}]");
  const Words plan = {"plan",
                      "-o",
                      "json",
                      "--config",
                      config,
                      desk.file("p.yaml", pod_yaml("x", "cpu: 2, memory: 1Gi") +
                                              pod_yaml("y", "cpu: 2, memory: 1Gi"))};
  for (const char* way : {"register", "watch"}) {
    const TemporaryDirectory plugins;
    const Agent agent(whole.flags() + Words{"--plugin-dir", plugins.path()});
    agent.wait_until_ready();
    CHECK(has(agent.ask(plan).out, "none has registered"));
    auto plugin =
        must(Child::start({built("examples/berth-example-plugin"), way, plugins.path()}, {}));
    REQUIRE(eventually([&] { return has(agent.log(), "the external policy for cpu is at"); }));
    json pods = json::parse(agent.ask(plan).out)["pods"];
    CHECK(has(pods[0]["explanation"].get<std::string>(),
              "best-effort chose NUMA node 1). The plugin for cpu was asked only for hints"));
    plugin.reset();
    pods = json::parse(agent.ask(plan).out)["pods"];
    CHECK(pods[0]["reason"] == "ExternalPolicyError");
    CHECK(pods[1]["admitted"] == true);
  }
}

}  // namespace
}  // namespace berth::test
