// The API source, against a real kube-apiserver and under exactly the chart's RBAC.

#include <fmt/format.h>

#include "tests/support/cluster.h"
#include "tests/support/desk.h"
#include "tests/support/enforcing.h"

namespace berth::test {
namespace {

constexpr const char* kApiIsUp = R"(berth_source_up{source="api"})";

struct WatchingApi : Enforcing {
  WatchingApi() {
    cluster.kubectl({"create", "namespace", "ns"});
    cluster.kubectl({"-n", "ns", "create", "serviceaccount", "default"});
    cluster.kubectl({"patch", "node", "demo", "--subresource=status", "-p",
                     R"({"status": {"nodeInfo": {"kubeletVersion": "v1.31.4-eks-1"}}})"});
  }

  [[nodiscard]] Words watching() const {
    return {"--watch-api", "--node-name=demo", "--kubeconfig", cluster.kubeconfig()};
  }
  // Creates the pod in the API, and returns the script of one with the same UID.
  [[nodiscard]] PodScript create(const std::string& name, const std::string& spec,
                                 const std::string& node_name = "demo") const {
    cluster.apply(fmt::format(
        "{{apiVersion: v1, kind: Pod, metadata: {{name: {}, namespace: ns}}, spec: {{nodeName: {}, "
        "{}}}}}",
        name, node_name, spec));
    return {.name = name,
            .uid = cluster.get("/api/v1/namespaces/ns/pods/" + name).at("metadata").at("uid")};
  }
  [[nodiscard]] v1::Pod shown(const std::string& name) const {
    const v1::Node whole = agent->node();
    const auto pod = std::ranges::find(whole.pods(), name, &v1::Pod::name);
    return pod != whole.pods().end() ? *pod : v1::Pod();
  }
  [[nodiscard]] bool learns_of(const std::string& name) const {
    return eventually(
        [&] {
          const v1::Pod pod = shown(name);
          return !pod.containers().empty() && pod.containers(0).has_role();
        },
        90s);
  }

  Cluster cluster;
};

constexpr const char* kPlainPod = "containers: [{name: main, image: x}]";

TEST_SUITE("the API source, which needs kube-apiserver, etcd and Helm" *
           doctest::skip(!is_installed("kube-apiserver") || !is_installed("helm"))) {
  TEST_CASE_FIXTURE(WatchingApi, "slices, classes and claims add what the node cannot tell") {
    cluster.grant("api.watch=true");
    cluster.kubectl({"patch", "node", "demo", "-p", R"({"spec": {"taints": null}})"});
    const demo::Machine machine{.cores_per_node = 8};
    const auto publish = [&](int generation, const std::string& address) {
      cluster.apply(fmt::format(
          "{{apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {{name: s{0}}}, spec: "
          "{{driver: dra.net, nodeName: demo, "
          "pool: {{name: demo, generation: {0}, resourceSliceCount: 1}}, devices: [{{name: nic, "
          "attributes: {{pciAddress: {{string: '{1}'}}, mtu: {{int: 9000}}}}}}]}}}}",
          generation, address));
    };
    publish(1, machine.vf_address(0));
    cluster.apply(
        "{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: nics}, spec: "
        "{selectors: [{cel: {expression: 'device.driver == \"dra.net\"'}}]}}");
    cluster.apply(
        "{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: c, namespace: ns}, "
        "spec: {devices: {requests: [{name: r, exactly: {deviceClassName: nics}}]}}}");
    cluster.kubectl(
        {"-n", "ns", "patch", "resourceclaim", "c", "--subresource=status", "-p",
         R"({"status": {"allocation": {"devices": {"results": [{"request": "r", "driver": "dra.net", "pool": "demo", "device": "nic"}]}}}})"});
    launch(watching());
    node.run(create("router", std::string("resourceClaims: [{name: net, resourceClaimName: c}], ") +
                                  kPlainPod));
    const auto has_nic = [&](const std::string& address) {
      const v1::Pod pod = shown("router");
      return !pod.containers().empty() && pod.containers(0).devices_size() == 1 &&
             pod.containers(0).devices(0).pci_address() == address;
    };
    REQUIRE_MESSAGE(eventually([&] { return has_nic(machine.vf_address(0)); }), agent->log());
    CHECK(shown("router").containers(0).devices(0).attributes().at("mtu") == "9000");
    publish(2, machine.vf_address(1));
    CHECK(eventually([&] { return has_nic(machine.vf_address(1)); }));

    Desk desk;
    desk.node = desk.folder.path() + "/node";
    REQUIRE(berth(Words{"snapshot", desk.node} + node.flags() + watching()).status == 0);
    CHECK(desk.verdicts(pod_yaml("p", "deviceclass.resource.kubernetes.io/nics: 1")) ==
          "p:DynamicResources");
    CHECK(has(berth({"whois", "--from", desk.node, "--device", machine.vf_address(1)}).out,
              "ns/router"));
  }

  TEST_CASE_FIXTURE(WatchingApi, "a refusal is explained in the history, a counter and an Event") {
    cluster.grant("api.watch=true");
    launch(watching());
    REQUIRE(eventually([&] { return agent->metric(kApiIsUp) == 1; }));
    const PodScript pod =
        create("greedy", "containers: [{name: main, image: x, resources: {requests: {cpu: 900}}}]");
    cluster.kubectl(
        {"-n", "ns", "patch", "pod", pod.name, "--subresource=status", "-p",
         R"({"status": {"phase": "Failed", "reason": "OutOfcpu", "message": "Pod was rejected: no room"}})"});
    REQUIRE_MESSAGE(eventually([&] {
                      return has(cluster.kubectl({"-n", "ns", "describe", "pod", pod.name}),
                                 "RefusalExplained");
                    }),
                    agent->log());
    const std::string told =
        cluster.get("/api/v1/namespaces/ns/events").at("items").at(0).at("message");
    CHECK_MESSAGE(has(told, "The largest request that would fit"), told);
    const std::string history = agent->ask({"history", "--pod", "ns/greedy"}).out;
    CHECK_MESSAGE(has(history, "refused   ns/greedy  OutOfcpu: " + told), history);
    CHECK(has(history, "[see it with --from "));
    CHECK(agent->metric(R"(berth_pod_refusals_total{reason="OutOfcpu"})") == 1);
  }

  TEST_CASE_FIXTURE(WatchingApi, "a plan goes by the Node and its pods, live and in a snapshot") {
    cluster.grant("api.watch=true");
    cluster.kubectl({"label", "node", "demo", "pool=gpu"});
    cluster.kubectl({"patch", "node", "demo", "-p",
                     R"({"spec": {"taints": [{"key": "t", "effect": "NoExecute"}]}})"});
    cluster.kubectl(
        {"patch", "node", "demo", "--subresource=status", "-p",
         R"({"status": {"allocatable": {"cpu": "8", "memory": "8Gi", "pods": "9", "example.com/seat": "1"}}})"});
    node.run(create(
        "web",
        "hostNetwork: true, containers: [{name: main, image: x, ports: [{containerPort: 53}], "
        "resources: {requests: {cpu: 6}}}]"));
    launch(watching());
    REQUIRE(learns_of("web"));
    Desk desk;
    desk.node = desk.folder.path() + "/node";
    REQUIRE(berth(Words{"snapshot", desk.node} + node.flags() + watching()).status == 0);
    std::string pods;
    for (const auto& [name, spec, container] : std::vector<std::array<std::string, 3>>{
             {"large", "", "resources: {requests: {cpu: 2500m}}"},
             {"port", "", "ports: [{containerPort: 1, hostPort: 53}]"},
             {"label", "nodeSelector: {pool: cpu}", ""},
             {"taint", "", ""},
             {"fits", "nodeSelector: {pool: gpu}, tolerations: [{key: t}]",
              "resources: {limits: {cpu: 1500m, example.com/seat: 1}}"}})
      pods += fmt::format(
          "{{kind: Pod, metadata: {{name: {}}}, spec: {{containers: [{{name: a, {}}}], "
          "{}}}}}\n---\n",
          name, container, spec);
    CHECK(desk.verdicts(pods) ==
          "large:OutOfcpu port:NodePorts label:NodeAffinity taint:TaintToleration fits");
    const Output live = agent->ask({"plan", "-o", "json", desk.file("pods.yaml", pods)});
    CHECK(nlohmann::json::parse(live.out)["pods"] == desk.plan_json(pods)["pods"]);
  }

  TEST_CASE_FIXTURE(WatchingApi, "it gives the version and the requests, and keeps no secret") {
    cluster.grant("api.watch=true");
    PodScript web = create("web",
                           "initContainers: [{name: mesh, image: x, restartPolicy: Always}], "
                           "containers: [{name: main, image: x, env: [{name: KEY, value: hunter2}],"
                           " resources: {requests: {cpu: 250m, memory: 64Mi}}}]");
    web.containers = {"main", "mesh"};
    node.run(web);
    static_cast<void>(create("elsewhere", kPlainPod, "other"));
    launch(watching());
    REQUIRE(learns_of("web"));
    CHECK(agent->node().kubelet().version() == "v1.31.4-eks-1");
    CHECK(shown("web").containers(0).requests().at("cpu") == "250m");
    CHECK(shown("web").containers(1).role() == "sidecar");

    const TemporaryDirectory snapshot;
    REQUIRE(berth(Words{"snapshot", snapshot.path()} + node.flags() + watching()).status == 0);
    const std::string saved = must(read_file(snapshot.path() + "/api.json"));
    CHECK_FALSE(has(saved, "hunter2"));
    CHECK_FALSE(has(saved, "elsewhere"));
    CHECK(has(berth({"status", "--from", snapshot.path(), "-o", "json"}).out, "\"250m\""));
    const Output plan =
        berth({"plan", "--from", snapshot.path(), "-o", "json", recording("busy/pods.yaml")});
    CHECK_MESSAGE(has(plan.out, R"("kubelet_version": "1.31")"), plan.out, plan.err);
  }

  TEST_CASE_FIXTURE(WatchingApi,
                    "a lone container of a pod with pod-level resources stays shared") {
    cluster.grant("api.watch=true");
    PodScript lone =
        create("lone", std::string(kPlainPod) + ", resources: {limits: {cpu: 2, memory: 1Gi}}");
    lone.milli = 2000;
    launch_with_nri(watching());
    node.admit(lone);
    REQUIRE(learns_of("lone"));
    must(node.create("lone"));
    CHECK(node.get("lone").first == Pin{CpuSet::range(0, 31), {0, 1}, 200'000});
    CHECK(shown("lone").requests().at("cpu") == "2");
  }

  TEST_CASE_FIXTURE(WatchingApi, "NRI waits for a deleted pod that the kubelet still lists") {
    cluster.grant("api.watch=true");
    node.run(create("slow", kPlainPod));
    cluster.kubectl({"-n", "ns", "delete", "pod", "slow", "--grace-period=600", "--wait=false"});
    node.begin_stop("slow");
    launch(watching());
    CHECK(finds("nri_disconnected warning "));
    CHECK(has(agent->ask({"check", "-o", "json"}).out, "ns/slow (it has been deleted)"));
    CHECK(shown("slow").deleting());
    node.run({.name = "new", .milli = 2000});
    CHECK(node.comes_to("new", "1,17"));
    node.remove("slow");
    CHECK(eventually([&] { return node.nri_connected(); }));
  }

  TEST_CASE_FIXTURE(WatchingApi, "it names missing rights, and outlasts an outage") {
    cluster.grant("readNodeLabels=true");
    node.run(create("first", kPlainPod));
    launch(watching());
    CHECK(eventually([&] { return has(agent->log(), "missing permission to list pods"); }));
    CHECK(agent->metric(kApiIsUp) == 0);
    CHECK(finds("nri_disconnected warning "));
    CHECK(has(agent->ask({"check", "-o", "json"}).out, "the API source is down"));
    cluster.grant("api.watch=true");
    REQUIRE(learns_of("first"));
    REQUIRE(eventually([&] { return node.nri_connected(); }));

    cluster.control("stop");
    CHECK(eventually([&] { return agent->metric(kApiIsUp) == 0; }));
    CHECK(node.run({.name = "meanwhile", .milli = 2000}).first.cpus.size() == 2);
    cluster.control("start");
    node.run(create("second", kPlainPod));
    CHECK(learns_of("second"));
  }

  // A server that has restarted no longer has the events that a watch resumes from.
  TEST_CASE_FIXTURE(WatchingApi, "a watch whose version has expired lists again") {
    cluster.grant("api.watch=true");
    node.run(create("first", kPlainPod));
    launch(watching());
    REQUIRE(learns_of("first"));
    agent->process().signal(SIGSTOP);
    const TimePoint stopped = Clock::now();
    cluster.control("stop");
    cluster.control("start");
    node.run(create("second", kPlainPod));
    cluster.control("stop");
    cluster.control("start");
    // Only a watch that has lasted this long is resumed. One that ends sooner has failed.
    REQUIRE(eventually([&] { return Clock::now() - stopped > 21s; }));
    const int watches = cluster.requests("watch", "pods");
    const int lists = cluster.requests("list", "pods");
    agent->process().signal(SIGCONT);
    CHECK(learns_of("second"));
    CHECK(eventually([&] { return cluster.requests("watch", "pods") >= watches + 2; }));
    CHECK(cluster.requests("list", "pods") == lists + 1);
    CHECK_FALSE(has(agent->log(), "api is down: the watch broke"));
  }
}

}  // namespace
}  // namespace berth::test
