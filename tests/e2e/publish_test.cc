// Publishing, against a real kube-apiserver and under exactly the chart's RBAC.

#include <fmt/format.h>

#include "tests/support/cluster.h"
#include "tests/support/enforcing.h"

namespace berth::test {
namespace {

using nlohmann::json;

constexpr const char* kTopologies = "noderesourcetopologies";
constexpr const char* kAnyWrite = "create|update|patch|delete";

// "capacity/allocatable/available"; empty if the object lacks it.
std::string amounts_in(const json& object, int zone, const std::string& resource) {
  if (object.is_null()) return "";
  for (const json& entry : object.at("zones").at(zone).at("resources")) {
    if (entry.at("name") == resource)
      return fmt::format("{}/{}/{}", entry.at("capacity").get<std::string>(),
                         entry.at("allocatable").get<std::string>(),
                         entry.at("available").get<std::string>());
  }
  return "";
}

std::string attribute_in(const json& object, const std::string& name) {
  for (const json& entry : object.at("attributes")) {
    if (entry.at("name") == name) return entry.at("value");
  }
  return "";
}

bool comes_to_log(const Agent& agent, const std::string& text) {
  if (eventually([&] { return has(agent.log(), text); })) return true;
  MESSAGE(agent.log());
  return false;
}

struct Publishing : WholeNode {
  void launch(const std::string& config, const Words& more = {}) {
    agent.reset();
    configure(config);
    agent = std::make_unique<Agent>(settings() + more);
  }
  void configure(const std::string& config) const {
    must(write_file(root.path() + "/config.yaml", config));
  }
  [[nodiscard]] Words settings() const {
    return flags() + Words{"--config",     root.path() + "/config.yaml",
                           "--state-dir",  root.path() + "/state",
                           "--kubeconfig", cluster.kubeconfig()};
  }
  [[nodiscard]] bool has_free_cpus(int zone, const std::string& amounts) const {
    if (eventually([&] { return amounts_in(cluster.topology(), zone, "cpu") == amounts; }, 60s))
      return true;
    MESSAGE(cluster.topology().dump(), agent->log());
    return false;
  }
  void let_polls_pass() const {
    for (int i = 0; i < 5; ++i) agent->wait_for_read();
  }

  Cluster cluster;
  std::unique_ptr<Agent> agent;
};

TEST_SUITE("publishing, which needs kube-apiserver, etcd and Helm" *
           doctest::skip(!is_installed("kube-apiserver") || !is_installed("helm"))) {
  TEST_CASE_FIXTURE(Publishing, "the topology object follows the node, and is written only then") {
    cluster.add_crd();
    cluster.grant("publish.topology=true");
    launch("publish_topology: true");
    REQUIRE(has_free_cpus(0, "32/30/26"));
    const json first = cluster.topology();
    CHECK(amounts_in(first, 0, "nvidia.com/gpu") == "2/2/1");
    CHECK(amounts_in(first, 1, "example.com/rdma") == "8/8/8");
    CHECK(amounts_in(first, 0, "memory") ==
          fmt::format("{}/{}/{}", 256 * kGiB, 254 * kGiB, 250 * kGiB));
    CHECK(attribute_in(first, "topologyManagerPolicy") == "best-effort");
    CHECK(first.at("metadata").at("ownerReferences").at(0).at("uid") ==
          cluster.get("/api/v1/nodes/demo").at("metadata").at("uid"));
    let_polls_pass();
    CHECK(cluster.requests(kAnyWrite, kTopologies) == 1);

    node.add(
        {.namespace_name = "ml", .name = "new", .cpus = node.machine().cores(1, 0, 4), .node = 1});
    must(node.publish());
    REQUIRE(has_free_cpus(1, "32/32/24"));
    CHECK(attribute_in(cluster.topology(), "nodeTopologyPodsFingerprint") !=
          attribute_in(first, "nodeTopologyPodsFingerprint"));

    INFO("a restarted agent finds nothing to write");
    let_polls_pass();
    const int writes = cluster.requests(kAnyWrite, kTopologies);
    launch("publish_topology: true");
    let_polls_pass();
    CHECK(cluster.requests(kAnyWrite, kTopologies) == writes);

    INFO("a deleted object is restored, with a token that has been replaced meanwhile");
    cluster.rotate_token();
    cluster.kubectl({"delete", kTopologies, "demo"});
    CHECK(has_free_cpus(1, "32/32/24"));

    INFO("a restarting kubelet's empty list is not published");
    const json before = cluster.topology();
    node.kubelet().set_list({});
    must(node.kubelet().start(0s));
    REQUIRE(eventually([&] { return agent->metric("berth_kubelet_settling") == 1; }));
    let_polls_pass();
    CHECK(cluster.topology() == before);

    INFO("switching it off takes it back");
    configure("publish_topology: false");
    agent->process().signal(SIGHUP);
    CHECK(eventually([&] { return cluster.topology().is_null(); }));
  }

  TEST_CASE_FIXTURE(Publishing, "what is missing is named, and nothing else suffers") {
    const std::string up = R"(berth_publish_up{what="topology"})";
    launch("publish_topology: true");
    CHECK(comes_to_log(*agent, "missing permission to list noderesourcetopologies.topology"));
    CHECK(comes_to_log(*agent, "missing permission to list nodes"));
    CHECK(agent->metric(up) == 0);

    cluster.grant("publish.topology=true");
    launch("publish_topology: true");
    CHECK(comes_to_log(*agent, "is its CRD installed?"));

    INFO("another exporter's object is left alone until it goes");
    agent.reset();
    cluster.add_crd();
    cluster.apply(
        "{apiVersion: topology.node.k8s.io/v1alpha2, kind: NodeResourceTopology, metadata: "
        "{name: demo}, zones: []}");
    launch("publish_topology: true");
    CHECK(comes_to_log(*agent, "another exporter keeps the topology object demo"));
    CHECK(cluster.requests(kAnyWrite, kTopologies) == 0);
    cluster.kubectl({"delete", kTopologies, "demo"});
    REQUIRE(has_free_cpus(0, "32/30/26"));
    CHECK(eventually([&] { return agent->metric(up) == 1; }));

    INFO("a change during an outage is served at once, and published afterwards");
    cluster.control("stop");
    node.remove("trainer");
    must(node.publish());
    CHECK(eventually([&] { return list_names(agent->socket()) == "inference front"; }));
    CHECK(eventually([&] { return agent->metric(up) == 0; }));
    CHECK(agent->get("/readyz").status == 200);
    cluster.control("start");
    CHECK(has_free_cpus(0, "32/30/30"));

    INFO("so is a withdrawal");
    cluster.control("stop");
    configure("publish_topology: false");
    agent->process().signal(SIGHUP);
    CHECK(comes_to_log(*agent, "is left for now"));
    cluster.control("start");
    CHECK(eventually([&] { return cluster.topology().is_null(); }, 90s));
  }

  TEST_CASE_FIXTURE(Publishing, "one edit of the topology object is undone, and a second is not") {
    cluster.add_crd();
    INFO("this agent has a client certificate, and the admin's rights");
    must(write_file(cluster.kubeconfig(), cluster.kubeconfig_with_certificate()));
    launch("publish_topology: true");
    const auto edit = [&] {
      cluster.kubectl(
          {"patch", kTopologies, "demo", "--type=json", "-p",
           R"([{"op": "add", "path": "/zones/0/resources/0/available", "value": "1"}])"});
    };
    REQUIRE(has_free_cpus(0, "32/30/26"));
    edit();
    REQUIRE(has_free_cpus(0, "32/30/26"));
    edit();
    CHECK(comes_to_log(*agent, "another exporter keeps the topology object demo"));
    CHECK(has_free_cpus(0, "32/30/1"));
  }

  TEST_CASE_FIXTURE(Publishing, "labels and events are kept true, and uninstall takes them back") {
    cluster.add_crd();
    cluster.grant("publish.topology=true,publish.labels=true,publish.events=true");
    cluster.kubectl({"label", "node", "demo", "berth.dev/gpu.mixed=true", "berth.dev/team=ml"});
    const std::string publishing =
        "publish_topology: true\npublish_labels: true\npublish_events: true\n";
    launch(publishing + "profiles: [{name: pair, count: 2}, {name: nine, count: 9}]");
    REQUIRE(eventually([&] { return cluster.node_labels().contains("berth.dev/gpu.count"); }));
    CHECK(cluster.node_labels() == json{{"rack", "r1"},
                                        {"berth.dev/team", "ml"},
                                        {"berth.dev/gpu.vendor", "nvidia"},
                                        {"berth.dev/gpu.product", "Simulated-GPU"},
                                        {"berth.dev/gpu.count", "4"},
                                        {"berth.dev/numa.nodes", "2"},
                                        {"berth.dev/numa.sockets", "2"},
                                        {"berth.dev/numa.threads-per-node", "32"},
                                        {"berth.dev/numa.gpu-nodes", "2"},
                                        {"berth.dev/numa.gpus-per-node", "2"},
                                        {"berth.dev/profile.pair", "true"},
                                        {"berth.dev/profile-now.pair", "true"}});

    INFO("a misplaced pod takes a GPU that the profile needs");
    cluster.kubectl({"create", "namespace", "ml"});
    cluster.kubectl({"-n", "ml", "create", "serviceaccount", "default"});
    cluster.kubectl({"-n", "ml", "run", "far", "--image=none"});
    node.add({.namespace_name = "ml",
              .name = "far",
              .cpus = node.machine().cores(0, 4, 1),
              .gpus = {3}});
    must(node.publish());
    CHECK(
        eventually([&] { return !cluster.node_labels().contains("berth.dev/profile-now.pair"); }));
    CHECK(cluster.node_labels().contains("berth.dev/profile.pair"));
    const auto events = [&] { return cluster.get("/api/v1/namespaces/ml/events").at("items"); };
    REQUIRE(eventually([&] { return !events().empty(); }));
    CHECK(events().at(0).at("reason") == "NumaMisaligned");
    let_polls_pass();
    CHECK(cluster.requests(kAnyWrite, "events") == 1);
    launch(publishing);
    CHECK(eventually([&] { return cluster.requests(kAnyWrite, "events") == 2; }));
    CHECK(events().size() == 1);

    INFO("with no runtime to ask, the pod's UID comes from the API server");
    launch(publishing, {"--runtime-socket=none"});
    CHECK(eventually([&] {
      return has(cluster.kubectl({"-n", "ml", "describe", "pod", "far"}), "NumaMisaligned");
    }));

    const Words uninstall = Words{"uninstall", "--socket", agent->socket()} + settings();
    CHECK(has(berth(uninstall).err, "an agent is running"));
    agent->process().signal(SIGKILL);
    agent->process().wait(Clock::now() + 10s);
    configure("");  // What was switched off across a restart goes too.
    const Output removed = berth(uninstall);
    CHECK_MESSAGE(removed.status == 0, removed.out, removed.err);
    CHECK(cluster.topology().is_null());
    CHECK(cluster.node_labels() == json{{"rack", "r1"}, {"berth.dev/team", "ml"}});
    CHECK(!exists(agent->socket()));
    CHECK(!exists(root.path() + "/state"));
  }

  TEST_CASE_FIXTURE(Enforcing,
                    "the Node's labels choose the policy, whose placements are published") {
    const Cluster cluster;
    cluster.add_crd();
    cluster.grant("publish.topology=true");
    node.set_config(fmt::format(R"(
mode: enforce
publish_topology: true
kubeconfig: {}
policies:
  - {{nodes: {{labels: {{rack: r1}}}}, policy: closest}}
  - {{policy: pools}}
)",
                                cluster.kubeconfig()));
    const auto has_policy = [&](const std::string& name) {
      return eventually([&] { return agent->node().enforcement().policy() == name; });
    };
    launch_with_nri();
    REQUIRE(has_policy("closest"));
    CHECK(node.run({.name = "gpu", .milli = 4000, .gpus = {2}}).first.cpus.size() == 4);
    CHECK(eventually([&] { return amounts_in(cluster.topology(), 1, "cpu") == "16/16/12"; }));

    INFO("a restart writes nothing");
    settle();
    const int writes = cluster.requests(kAnyWrite, kTopologies);
    launch_with_nri();
    settle();
    CHECK(cluster.requests(kAnyWrite, kTopologies) == writes);

    INFO("the labels are remembered while the API server is away");
    cluster.control("stop");
    launch_with_nri();
    CHECK(has_policy("closest"));
    cluster.control("start");
    cluster.kubectl({"label", "--overwrite", "node", "demo", "rack=r2"});
    CHECK(eventually([&] { return agent->node().enforcement().policy() == "pools"; }, 90s));
  }
}

}  // namespace
}  // namespace berth::test
