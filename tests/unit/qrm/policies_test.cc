#include <doctest/doctest.h>

#include "config/config_file.h"
#include "providers/hardware/hardware.h"
#include "tests/support/agent.h"
#include "tests/support/machines.h"

namespace berth::test {
namespace {

// A policy file's one section, on a machine, with the pods admitted so far.
struct Node {
  Node(const Topology& topology, const std::string& section, int functions = 1)
      : engine(make_engine(topology, parse(section), functions)) {}

  static qrm::Section parse(const std::string& section) {
    Config config;
    must(read_config_text("test", "policies: [{" + section + "}]", config));
    return config.policies.at(0);
  }

  qrm::Decision ask(const PodSpec& pod) { return engine.admit(pod, state); }
  qrm::Decision ask(const std::string& limits, const Labels& annotations = {}) {
    PodSpec pod = make_pod("p" + std::to_string(serial++), limits);
    pod.annotations = annotations;
    return ask(pod);
  }
  Allocation get(const std::string& limits, const Labels& annotations = {}) {
    const qrm::Decision decision = ask(limits, annotations);
    REQUIRE_MESSAGE(decision.admitted, decision.explanation);
    return decision.allocations[0];
  }
  [[nodiscard]] std::string pools() const {
    std::string text;
    for (const auto& [name, cpus] : engine.pools(state))
      text += (text.empty() ? "" : " ") + name + '=' + cpus.str();
    return text;
  }

  qrm::Engine engine;
  qrm::State state;
  int serial = 0;
};

std::string ids_of(const Allocation& allocation) {
  std::string text;
  for (const AllocatedDevice& device : allocation.devices)
    text += (text.empty() ? "" : " ") + device.ref.id;
  return text;
}

const std::string kOpen =
    "rules: [{allow: [class, align, whole_nodes, smt_sharing, nic_bandwidth, groups]}]";
const std::string kClosest = "policy: closest, " + kOpen;

TEST_CASE("closest keeps a sibling idle, unless SMT sharing is allowed") {
  Node node(make_topology({}), kClosest);
  const Allocation odd = node.get("cpu=3 memory=1Gi");
  CHECK(odd.cpus.str() == "2-4");
  CHECK(odd.idle.str() == "5");
  CHECK(node.pools() == "=0-1,6-15");
  const Labels sharing = {{"berth.dev/smt-sharing", "true"}};
  CHECK(node.get("cpu=1 memory=1Gi", sharing).cpus.str() == "6");
  CHECK(has(node.ask("cpu=9 memory=1Gi").explanation,
            "needs 9 CPUs, and the machine has 8 CPUs free; 1 more CPU is on partly used cores"));
  CHECK(node.get("cpu=1 memory=1Gi", sharing).cpus.str() == "7");
}

TEST_CASE("closest fills the tightest L3 group, and keeps CPU-only pods off nodes with free GPUs") {
  Topology topology = make_topology({.l3_per_node = 2});
  std::erase_if(topology.devices, [](const Device& device) { return device.nodes.contains(1); });
  Node node(topology, kClosest);
  CHECK(node.get("cpu=4 memory=1Gi").cpus.str() == "16-19");
  CHECK(node.get("cpu=6 memory=1Gi").cpus.str() == "24-29");
  CHECK(node.get("cpu=2 memory=1Gi").cpus.str() == "30-31");
  CHECK(node.get("cpu=14 memory=1Gi gpu=1").cpus.str() == "2-15");
}

TEST_CASE("devices that the kubelet chose are given, and the CPUs follow them in proportion") {
  Node node(make_topology({.cores_per_l3 = 16, .gpus_per_switch = 3}), kClosest);
  PodSpec pod = make_pod("trainer", "cpu=16 memory=4Gi gpu=4");
  pod.containers[0].given_devices[kGpu] = {"0000:13:00.0", "0001:12:00.0", "0001:13:00.0",
                                           "0001:14:00.0"};
  pod.annotations["berth.dev/align"] = "numa";
  CHECK(has(node.ask(pod).explanation,
            "needs 4 GPUs on one NUMA node: NUMA node 0 has 1 GPU free, NUMA node 1 has 3 GPUs"));
  pod.annotations.clear();
  const Allocation allocation = node.ask(pod).allocations.at(0);
  CHECK(ids_of(allocation) == "0000:13:00.0 0001:12:00.0 0001:13:00.0 0001:14:00.0");
  CHECK(allocation.cpus.str() == "2-5,32-43");
  CHECK(allocation.mems.str() == "0-1");
}

TEST_CASE("each GPU gets the NIC on its own switch, or the pod is refused if it insists") {
  Topology topology = make_topology({.sockets = 1, .cores_per_l3 = 8, .switches_per_node = 3});
  std::erase_if(topology.devices, [](const Device& device) {
    return device.pci_address == "0000:13:00.0" || device.pci_address == "0000:22:00.0";
  });
  Node node(topology, kClosest);
  CHECK(ids_of(node.get("cpu=2 memory=1Gi gpu=1 nic=1")) == "0000:32:00.0 0000:33:00.0");
  CHECK(has(
      node.ask("cpu=2 memory=1Gi gpu=1 nic=1", {{"berth.dev/align", "pcie-switch"}}).explanation,
      "needs 1 GPU and 1 NIC under one PCIe switch: port 0000:00:00.0 on NUMA node 0 has 1 GPU "
      "free but "
      "no NIC"));
  CHECK(has(node.ask("cpu=2 memory=1Gi gpu=1 nic=1").explanation,
            "each GPU has a NIC across a host bridge"));
}

TEST_CASE("NIC bandwidth is booked on the port, and returns with the pod") {
  Node node(make_topology({}), "policy: closest, nic_speeds: {'0001:.*': 25G}, " + kOpen, 4);
  const Labels fast = {{"berth.dev/nic-bandwidth", "60G"}};
  CHECK(ids_of(node.get("nic=1", fast)) == "0000:13:00.0");
  CHECK(has(node.ask("nic=1", fast).explanation,
            "a NIC counts only if its port has 60 Gbit/s unbooked"));
  CHECK(node.get("nic=2", {{"berth.dev/nic-bandwidth", "50Gbit/s"}}).devices.at(1).megabits ==
        25'000);
  qrm::Engine::release("p0", node.state);
  CHECK(node.ask("nic=1", fast).admitted);
}

TEST_CASE("groups are aligned each by itself, and an earlier one gives way to a later") {
  Topology topology = make_topology({});
  std::erase_if(topology.devices,
                [](const Device& device) { return device.pci_address == "0001:13:00.0"; });
  Node node(topology, kClosest);
  // The larger group goes first, and would best fill node 0, which has the only NIC.
  const Labels groups = {
      {"berth.dev/groups",
       R"([{"name":"fft","cpus":6,"example.com/gpu":1},{"name":"rx","cpus":4,"example.com/nic":1}])"}};
  CHECK(node.ask("cpu=8 memory=2Gi gpu=1 nic=1", groups).reason == "InvalidRequest");
  CHECK(node.get("cpu=500m", groups).groups.empty());
  const Allocation allocation = node.get("cpu=12 memory=2Gi gpu=1 nic=1", groups);
  CHECK(allocation.groups.at("fft").str() == "8-13");
  CHECK(allocation.groups.at("rx").str() == "2-5");
  CHECK(allocation.cpus.size() == 12);
  CHECK(ids_of(allocation) == "0001:12:00.0 0000:13:00.0");
}

TEST_CASE("groups do not loosen their container's alignment or bandwidth") {
  Node node(make_topology({}),
            "policy: closest, rules: [{align: numa, allow: [groups, nic_bandwidth]}]");
  CHECK_FALSE(node.ask("cpu=12 memory=1Gi", {{"berth.dev/groups", R"([{"cpus": 2}])"}}).admitted);
  CHECK_FALSE(
      node.ask("cpu=12 memory=1Gi", {{"berth.dev/groups", R"([{"cpus": 12, "align": "none"}])"}})
          .admitted);
  CHECK_FALSE(node.ask("nic=1", {{"berth.dev/groups", R"([{"example.com/nic": 1}])"},
                                 {"berth.dev/nic-bandwidth", "900G"}})
                  .admitted);
  CHECK(
      has(node.ask("cpu=2 memory=1Gi nic=1", {{"berth.dev/groups", R"([{"example.com/nics": 1}])"}})
              .explanation,
          "The groups do not apply to main"));
}

TEST_CASE("a pod's small containers stay beside it, and take no whole node") {
  PodSpec pod = make_pod("p", "cpu=2 memory=1Gi gpu=1");
  pod.containers.push_back(
      {.name = "log", .limits = make_pod("", "cpu=100m memory=1Gi").containers[0].limits});
  pod.containers.push_back({.name = "debug"});
  Topology topology = make_topology({.gpus_per_switch = 2});
  std::erase_if(topology.devices, [](const Device& device) { return device.nodes.contains(0); });
  const std::vector<Allocation> near =
      Node(topology, "policy: pools, rules: [{class: dedicated_cores}]").ask(pod).allocations;
  CHECK(near.at(1).cpus.str() == "10");
  CHECK(near.at(2).pool == "share");
  CHECK(Node(topology, "policy: pools, rules: [{class: dedicated_cores, whole_nodes: true}]")
            .ask(pod)
            .allocations.at(1)
            .cpus.str() == "2");
}

TEST_CASE("memory is pinned only where its limit is known to fit") {
  Node node(make_topology({}), kClosest);
  const Labels dedicated = {{"berth.dev/class", "dedicated_cores"}};
  CHECK(has(node.ask("cpu=2", dedicated).explanation, "not pinned: it has no memory limit"));
  CHECK(node.get("cpu=2 memory=20Gi").mems.str() == "0-1");
  CHECK(node.get("cpu=2 memory=20Gi").mems.empty());
  CHECK_FALSE(node.ask("cpu=2 memory=20Gi", {{"berth.dev/align", "socket"}}).admitted);
  CHECK(node.get("cpu=2 memory=1Gi hugepages-1Gi=2Gi").mems.str() == "1");
}

TEST_CASE("an init container's CPUs return under closest, and stay under static") {
  PodSpec pod = make_pod("p", "cpu=2 memory=1Gi");
  pod.containers.insert(pod.containers.begin(),
                        {.name = "init",
                         .role = Role::kInit,
                         .limits = make_pod("", "cpu=6 memory=1Gi gpu=2").containers[0].limits});
  for (const auto& [policy, held] : {std::pair("closest", 2), {"static", 6}}) {
    Node node(make_topology({}), std::string("policy: ") + policy);
    CHECK(node.ask(pod).allocations.at(0).cpus.size() == 6);
    CHECK(node.state.held_cpus().size() == held);
    CHECK_FALSE(node.ask("gpu=1").admitted);
  }
}

TEST_CASE("pools grow and shrink with their members, and reclaimed pods get the rest") {
  Node node(make_topology({}),
            "policy: pools, pools: {web: {max_cpus: 6}}, rules: [{allow: [class, pool, align, "
            "whole_nodes]}]");
  const std::string katalyst = "katalyst.kubewharf.io/";
  const Labels web = {{katalyst + "cpu_enhancement", R"({"cpuset_pool": "web"})"}};
  CHECK(node.get("cpu=1500m", web).pool == "web");
  CHECK(node.pools() == "share=2-13 system=0-1 web=14-15");
  node.get("", {{katalyst + "qos_level", "reclaimed_cores"}});
  node.get("cpu=2 memory=1Gi");
  node.get("cpu=8", web);
  CHECK(node.pools() == "reclaim=2-7 share=8-9 system=0-1 web=10-15");
  const Labels dedicated = {{katalyst + "qos_level", "dedicated_cores"},
                            {katalyst + "memory_enhancement", R"({"numa_binding": "true"})"}};
  CHECK(has(node.ask("cpu=6 memory=1Gi", dedicated).explanation,
            "would leave 8 for shared pools that are promised 10"));
  CHECK(node.get("cpu=4 memory=1Gi", dedicated).cpus.str() == "2-5");
  CHECK(node.pools() == "reclaim=6-7 share=8-9 system=0-1 web=10-15");
  qrm::Engine::release("p3", node.state);
  CHECK(node.pools() == "reclaim=6-11 share=12-13 system=0-1 web=14-15");
}

TEST_CASE("Katalyst's numa_exclusive takes a whole node") {
  Node node(make_topology({}), "policy: pools, " + kOpen);
  node.get("cpu=2 memory=1Gi", {{"berth.dev/class", "dedicated_cores"}});
  const Labels exclusive = {{"katalyst.kubewharf.io/qos_level", "dedicated_cores"},
                            {"katalyst.kubewharf.io/memory_enhancement",
                             R"({"numa_binding": "true", "numa_exclusive": "true"})"}};
  CHECK(node.get("cpu=2 memory=1Gi", exclusive).cpus.str() == "8-15");
  CHECK(node.engine.rooms(node.state).at(1).at("memory") == 0);
  CHECK(
      has(node.ask("cpu=2 memory=1Gi", exclusive).explanation,
          "on NUMA nodes of its own, and other containers have CPUs or memory on NUMA nodes 0-1"));
}

TEST_CASE("a pod gets through annotations only what its rule allows") {
  Node node(make_topology({}),
            "policy: pools, rules: [{match: {pod: p}, class: system_cores}, {match: {labels: "
            "{tier: 'gold|silver'}}, allow: [class, align]}, {allow: {pool: 'team-.*'}}]");
  const Labels greedy = {{"berth.dev/class", "dedicated_cores"},
                         {"berth.dev/pool", "web"},
                         {"berth.dev/algin", "numa"}};
  const qrm::Decision denied = node.ask("cpu=2 memory=1Gi", greedy);
  CHECK(denied.allocations.at(0).pool ==
        "share");  // Pattern p is anchored, so p0 is not a system pod.
  CHECK(has(denied.explanation,
            "No rule lets it ask through berth.dev/algin, berth.dev/class, berth.dev/pool"));
  CHECK(node.get("cpu=1", {{"berth.dev/pool", "team-a"},
                           {"berth.dev/pool.main", "team-b"},
                           {"berth.dev/pool.other", "team-c"}})
            .pool == "team-b");
  PodSpec gold = make_pod("gold", "cpu=2 memory=1Gi");
  gold.labels["tier"] = "gold";
  gold.annotations = greedy;
  CHECK(node.ask(gold).allocations.at(0).cpus.size() == 2);
  gold.annotations["berth.dev/align"] = "tight";
  CHECK(has(node.ask(gold).explanation,
            "malformed annotation berth.dev/align: 'tight' is not one of"));
}

TEST_CASE("the numeric merge admits GPUs on more nodes than the CPUs, which restricted refuses") {
  const std::string limits = "cpu=4 memory=1Gi gpu=2";
  CHECK(has(Node(make_topology({}), "policy: static, options: {topology_policy: restricted}")
                .ask(limits)
                .explanation,
            "needs 1 NUMA node for 4 CPUs and 2 NUMA nodes for 2 GPUs"));
  CHECK(Node(make_topology({}), "policy: static, options: {topology_policy: numeric}")
            .get(limits)
            .cpus.str() == "2-5");
}

TEST_CASE("a search that hits the work limit still places the pod, and says so") {
  Topology topology = make_topology({.sockets = 1, .nodes_per_socket = 48, .switches_per_node = 0});
  for (const char* section :
       {"policy: closest",
        "policy: static, options: {topology_policy: none, distribute_cpus_across_numa: true}"}) {
    const qrm::Decision decision = Node(topology, section).ask("cpu=101 memory=1Gi");
    CHECK(decision.allocations.at(0).cpus.size() == 101);
    CHECK(topology.nodes_of(decision.allocations[0].cpus).size() == 13);
    CHECK_FALSE(decision.proven);
    CHECK(has(decision.explanation, "not proven best"));
  }
}

TEST_SUITE("captures of real machines, from ../shared/machines" *
           doctest::skip(!is_directory("../shared/machines"))) {
  Topology capture(const std::string& name) {
    const std::string path = "../shared/machines/" + name;
    if (name.ends_with(".xml")) return must(load_topology({.xml_file = path}));
    const TemporaryDirectory root;
    REQUIRE(run({"/bin/tar", "xf", path, "-C", root.path(), "--strip-components=1"}).status == 0);
    return must(load_topology({.host_root = root.path()}));
  }

  TEST_CASE("closest gives whole cores of whatever width, and only nodes that have CPUs") {
    for (const char* name : {"sysfs-raptorlake-hybrid.tar.bz2", "sysfs-offline-cpu0-node0.tar.bz2",
                             "knl-snc4-flat.xml", "power9-4xv100-gpu-numa.xml",
                             "sysfs-xeon-snc2-cpuless-isolcpus.tar.xz"}) {
      CAPTURE(name);
      const Topology topology = capture(name);
      Node node(topology, kClosest);
      for (qrm::Decision decision; (decision = node.ask("cpu=3 memory=1Mi")).admitted;) {
        const Allocation& allocation = decision.allocations[0];
        CHECK(topology.whole_cores(allocation.cpus) == allocation.held_cpus());
        CHECK(topology.nodes_of(topology.online).includes(allocation.mems));
      }
      CHECK((node.engine.machine().cpus - node.engine.machine().reserved - node.state.held_cpus())
                .size() < 3);
    }
    // Five wide cores are left after the reserved one, and eight narrow: three threads waste none.
    CHECK(Node(capture("sysfs-raptorlake-hybrid.tar.bz2"), kClosest)
              .get("cpu=3 memory=1Mi")
              .held_cpus()
              .str() == "2-3,12");
  }

  TEST_CASE("GPU links are read from an lstopo file") {
    const auto speed = [](const std::string& name) {
      return Node(capture(name), kClosest).engine.machine().link_speed;
    };
    CHECK(std::ranges::count(std::ranges::max(speed("epyc-turin-4xh200-nvml.xml")), 150) == 3);
    CHECK(std::ranges::count(std::ranges::max(speed("epyc-turin-4xh200-pci-only.xml")), 150) == 0);
    CHECK(std::ranges::count(std::ranges::max(speed("dgx2h-16xv100.xml")), 150) == 15);
  }
}

}  // namespace
}  // namespace berth::test
