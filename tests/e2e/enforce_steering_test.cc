// Steering the kubelet's choice of devices with CPU tokens.

#include "base/os/unix_socket.h"
#include "tests/support/device_manager.h"
#include "tests/support/enforcing.h"

namespace berth::test {
namespace {

Words tokens_on(int numa_node, int count, int first = 0) {
  Words ids;
  for (int index = first; index < first + count; ++index)
    ids.push_back(CpuToken{.node = numa_node, .index = index}.str());
  return ids;
}

// NUMA node 0 has 14 CPUs to give, and node 1 has 16.
struct Steering : Enforcing {
  Steering() {
    node.writes_device_checkpoint = true;
    node.set_topology_policy("single-numa-node");
    configure("enforce");
    registry.answer(kRegister, [this](const std::string& bytes, const rpc::CallPtr& call) {
      v1beta1::RegisterRequest request;
      request.ParseFromString(bytes);
      const std::lock_guard lock(mutex);
      endpoint = request.endpoint();
      call->reply(rpc::share(""));
    });
    must(registry.start(0s));
  }
  Steering(const Steering&) = delete;
  Steering& operator=(const Steering&) = delete;
  ~Steering() { registry.stop(); }

  void configure(const std::string& mode, const std::string& rule = "{}") const {
    node.set_config(fmt::format(
        "mode: {}\ncpu_resource: berth.dev/cpu\npolicies: [{{policy: closest, rules: [{}]}}]", mode,
        rule));
  }
  // Waits for the agent's next registration.
  void follow_list() {
    REQUIRE(eventually([&] {
      const std::lock_guard lock(mutex);
      if (!endpoint.empty()) socket = folder + std::exchange(endpoint, "");
      return !socket.empty() && probe_socket(socket).ok();
    }));
    lister.emplace(socket);
  }
  [[nodiscard]] bool is_healthy(const std::string& id) const {
    const std::string text = lister->text() + ' ';
    return has(text, id + "@0 ") || has(text, id + "@1 ");
  }
  // Whether so many tokens become healthy on each NUMA node.
  [[nodiscard]] bool offers(int on_0, int on_1) const {
    const auto count = [&](const char* suffix) {
      return occurrences(lister->text() + ' ', suffix);
    };
    if (eventually([&] { return count("@0 ") == on_0 && count("@1 ") == on_1; })) return true;
    MESSAGE(count("@0 "), " and ", count("@1 "));
    return false;
  }
  [[nodiscard]] absl::Status grant(const Words& ids) const {
    v1beta1::AllocateRequest request;
    request.add_container_requests()->mutable_device_ids()->Add(ids.begin(), ids.end());
    return connect(socket)
        ->ask<v1beta1::AllocateResponse>({kPlugin + "Allocate"}, request, 20s)
        .status();
  }
  [[nodiscard]] Output plan(const std::string& limits, const Words& more = {}) const {
    const std::string path = node.root() + "/upf.yaml";
    must(write_file(path, fmt::format("kind: Pod\napiVersion: v1\nmetadata: {{name: upf}}\nspec: "
                                      "{{containers: [{{name: main, resources: {{limits: {{memory: "
                                      "1Gi, {}}}}}}}]}}",
                                      limits)));
    return agent->ask(Words{"plan", "-o", "json", path} + more);
  }

  std::string folder = node.root() + "/var/lib/kubelet/device-plugins/";
  std::mutex mutex;
  std::string endpoint;
  std::string socket;
  demo::SimulatedServer registry{folder + "kubelet.sock", {kRegister}};
  std::optional<Lister> lister;
};

TEST_CASE("only Berth's own spelling is a CPU token") {
  CHECK(CpuToken::parse("berth-numa12-token7") == CpuToken{.node = 12, .index = 7});
  for (const char* id : {"", "berth-numa", "berth-numa-token", "berth-numa1-token", "GPU-1",
                         "berth-numa01-token1", "berth-numa1-token-1", "berth-numa1-token99999"})
    CHECK_MESSAGE(!CpuToken::parse(id), id);
}

TEST_CASE_FIXTURE(Steering,
                  "a container goes where its tokens are, and the list follows the CPUs") {
  launch_with_nri();
  follow_list();
  CHECK(offers(14, 16));
  CHECK(occurrences(lister->text(), "@") == 32);

  // Left to itself, closest would fill the smaller node first.
  must(grant(tokens_on(1, 3)));
  CHECK(offers(14, 15));  // Its three CPUs will take two cores.
  const ScriptedNode::Container upf =
      node.run({.name = "upf", .milli = 3000, .cpu_tokens = tokens_on(1, 3)});
  CHECK(upf.first == Pin{{8, 9, 24}, {1}, kNoQuota});
  CHECK_FALSE(upf.env.contains("BERTH_DEVICE_CPUS"));

  node.run({.name = "other", .milli = 12'000, .gpus = {2}});
  CHECK(offers(14, 3));
  for (const std::string& id : tokens_on(1, 3)) CHECK(is_healthy(id));
  CHECK(finds(""));
  CHECK(has(agent->ask({"status"}).out, "berth.dev/cpu 3@1"));
  CHECK(message_of(grant(tokens_on(1, 2, 3))) ==
        "berth: NUMA node 1 has 0 CPUs left, and the container needs 2");
  CHECK(absl::IsNotFound(grant({"GPU-1"})));

  node.remove("other");
  node.remove("upf");
  CHECK(offers(14, 16));
}

TEST_CASE_FIXTURE(Steering, "no other container takes CPUs that are promised") {
  configure("enforce", "{align: numa, on_failure: fail}");
  launch_with_nri();
  follow_list();
  must(grant(tokens_on(1, 12)));
  const PodScript late{.name = "late", .milli = 12'000, .cpu_tokens = tokens_on(1, 12)};
  bool is_admitted = true;
  SUBCASE("while the kubelet has yet to list the pod") { is_admitted = false; }
  SUBCASE("while the pod pulls its image") { node.admit(late); }
  SUBCASE("through a restart of Berth") {
    node.admit(late);
    launch_with_nri();
  }
  node.admit({.name = "greedy", .milli = 6000, .gpus = {2}});
  CHECK(has(message_of(node.create("greedy")), "promised to holders of CPU tokens"));
  CHECK(node.run({.name = "modest", .milli = 4000, .gpus = {3}}).first.cpus.size() == 4);
  if (!is_admitted) node.admit(late);
  must(node.create("late"));
  const CpuSet own = node.get("late").first.cpus;
  CHECK((own | node.get("modest").first.cpus).str() == "8-15,24-31");
}

TEST_CASE_FIXTURE(Steering, "an init container may use the CPUs that its own pod is promised") {
  configure("enforce", "{on_failure: fail}");
  launch_with_nri();
  follow_list();
  node.run({.name = "hog", .milli = 28'000});
  REQUIRE(offers(0, 2));
  // The kubelet hands an init container's token on to the next container.
  CHECK(grant(tokens_on(1, 1)).ok());
  CHECK(grant(tokens_on(1, 2)).ok());
  node.admit({.name = "app", .milli = 2000, .cpu_tokens = tokens_on(1, 2)});
  settle();
  must(node.create("app", "init"));
  node.start("app", "init");
  node.stop("app", "init");
  CHECK(node.create("app").ok());
}

TEST_CASE_FIXTURE(Steering, "when more is promised than there is, as many as fit get their CPUs") {
  for (int i = 0; i < 20; ++i)
    node.run(
        {.name = fmt::format("p{}", i), .milli = 1000, .cpu_tokens = tokens_on(i % 2, 1, i / 2)});
  launch();
  CHECK(eventually(
      [&] { return agent->metric(R"(berth_placement_decisions_total{outcome="placed"})") == 15; }));
}

TEST_CASE_FIXTURE(Steering, "under pools, the spare CPUs are promised only once") {
  node.set_config(
      "mode: enforce\ncpu_resource: berth.dev/cpu\n"
      "policies: [{policy: pools, pools: {web: {min_cpus: 26}}}]");
  launch_with_nri();
  follow_list();
  REQUIRE(offers(4, 4));
  CHECK(grant(tokens_on(0, 4)).ok());
  CHECK(absl::IsResourceExhausted(grant(tokens_on(1, 4))));
  CHECK(offers(4, 0));
}

TEST_CASE_FIXTURE(Steering,
                  "with no topology policy, tokens on one node and CPUs on another strand none") {
  node.set_topology_policy("none");
  launch_with_nri();
  follow_list();
  node.run({.name = "far", .milli = 14'000, .gpus = {2}, .cpu_tokens = tokens_on(0, 14)});
  settle();
  CHECK(eventually([&] { return occurrences(lister->text(), "!") == 2; }));
}

TEST_CASE("a plan keeps the tokens and devices of pods that get no CPUs of their own") {
  const TemporaryDirectory folder;
  const auto admitted = [&](const Words& limits) {
    std::string pods;
    for (const std::string& own : limits)
      pods += fmt::format(
          "---\n{{kind: Pod, apiVersion: v1, metadata: {{name: p{}}}, spec: {{containers: "
          "[{{name: main, resources: {{limits: {{{}}}}}}}]}}}}\n",
          pods.size(), own);
    write_tree(folder.path(),
               {{"/pods.yaml", pods},
                {"/c.yaml", "{cpu_resource: berth.dev/cpu, policies: [{policy: closest}]}"}});
    return berth({"plan", "--from", recording("empty"), "--config", folder.path() + "/c.yaml",
                  folder.path() + "/pods.yaml"})
        .out;
  };
  CHECK(has(admitted({"berth.dev/cpu: 4", "berth.dev/cpu: 4"}), "1 admitted, 1 refused"));
  CHECK(has(admitted({"cpu: 4, memory: 1Mi", "cpu: 3, memory: 1Mi, example.com/gpu: 2",
                      "example.com/gpu: 2"}),
            "1 admitted, 2 refused"));
}

TEST_CASE_FIXTURE(Steering, "tokens on two NUMA nodes give CPUs on both, in the same numbers") {
  node.set_topology_policy("best-effort");
  launch_with_nri();
  const CpuSet cpus =
      node.run({.name = "wide", .milli = 18'000, .cpu_tokens = tokens_on(0, 4) + tokens_on(1, 14)})
          .first.cpus;
  CHECK(cpus.size() == 18);
  CHECK((cpus & must(CpuSet::parse("0-7,16-23"))).size() == 4);
}

TEST_CASE_FIXTURE(Steering, "a container with too few tokens is placed all the same, and told") {
  launch_with_nri();
  node.run({.name = "hog", .milli = 14'000, .gpus = {2}});
  CHECK(
      node.run({.name = "short", .milli = 6000, .cpu_tokens = tokens_on(1, 2)}).first.cpus.size() ==
      6);
  settle();
  CHECK(has(agent->ask({"explain", "-o", "json", "ns/short"}).out, "it needs one for each CPU"));
}

TEST_CASE_FIXTURE(Steering, "tokens stay on offer after a release, and when Berth only observes") {
  launch_with_nri();
  follow_list();
  node.run({.name = "upf", .milli = 2000, .cpu_tokens = tokens_on(1, 2, 14)});
  REQUIRE(agent->ask({"release", "--all"}).status == 0);
  CHECK(offers(14, 16));
  configure("observe");
  launch();
  follow_list();
  CHECK(offers(14, 16));
  CHECK(grant(tokens_on(0, 16)).ok());
}

TEST_CASE_FIXTURE(Steering,
                  "after a boot, held tokens are healthy before the kubelet lists a pod") {
  launch_with_nri();
  node.run({.name = "upf", .milli = 2000, .cpu_tokens = tokens_on(0, 2, 14)});
  kill();
  node.stop("upf");
  node.kubelet().stop();
  agent = std::make_unique<Agent>(node.flags());
  follow_list();
  CHECK(offers(14, 16));
  for (const std::string& id : tokens_on(0, 2, 14)) CHECK(is_healthy(id));
}

TEST_CASE_FIXTURE(Steering, "a finding says when the kubelet cannot be steered") {
  node.offer_slots(1, tokens_on(0, 2));
  std::string cause;
  SUBCASE("for its topology policy") {
    node.set_topology_policy("none");
    cause = "topology policy is none";
  }
  SUBCASE("for a plugin without NUMA hints") {
    node.kubelet().set_allocatable(from_json<AllocatableReply>(fmt::format(
        R"({{"devices": [{{"resourceName": "example.com/nic", "deviceIds": ["{}"]}},
                         {{"resourceName": "berth.dev/cpu", "deviceIds": ["berth-numa0-token0"],
                           "topology": {{"nodes": [{{"ID": 0}}]}}}}]}})",
        demo::Machine().gpu_address(0))));
    cause = "example.com/nic reports no NUMA nodes";
  }
  launch();
  CHECK(eventually([&] { return has(summary(agent->node()), "steering_ineffective warning"); }));
  CHECK(has(agent->ask({"check", "-o", "json"}).out, cause));
}

TEST_CASE_FIXTURE(Steering, "a plan on an enforcing node follows the kubelet's choice of devices") {
  configure("enforce", "{match: {pod: upf}, align: numa, on_failure: fail}");
  launch_with_nri();
  node.run({.name = "trainer", .milli = 14'000, .gpus = {0}});
  settle();
  const Output blind = plan("cpu: 2, nvidia.com/gpu: 1");
  CHECK(blind.status == 1);
  CHECK(has(blind.out, "closest (the section at line 3), which Berth enforces here"));
  CHECK(has(blind.out, "without regard to free CPUs: main does not request berth.dev/cpu"));
  CHECK(has(blind.out, "stays in CreateContainerError"));

  const Output steered = plan("cpu: 2, nvidia.com/gpu: 1, berth.dev/cpu: 2");
  CHECK(steered.status == 0);
  CHECK(has(steered.out,
            "gets CPUs 8,24 on NUMA node 1, memory on NUMA node 1, 1 GPU on NUMA node 1"));
  CHECK(has(plan("cpu: 18, nvidia.com/gpu: 1, berth.dev/cpu: 18").out, "TopologyAffinityError"));
  CHECK(has(plan("cpu: 2", {"--cpu-manager-policy=none"}).out, R"("policy": "kubelet 1.)"));
}

TEST_CASE_FIXTURE(Steering, "unsteered, a what-if plan and the remedy say what the kubelet does") {
  node.set_config("");
  node.set_cpu_policy("static");
  node.run({.name = "trainer",
            .milli = 14'000,
            .gpus = {0},
            .kubelet_cpus = must(CpuSet::parse("1-7,17-23"))});
  launch();
  const Output what_if = plan("cpu: 2, nvidia.com/gpu: 1", {"--policy=closest"});
  CHECK(what_if.status == 0);
  CHECK(has(what_if.out,
            "1 GPU on NUMA node 1 (in 1 L3 group). But on a live node the kubelet chooses"));
  CHECK(has(what_if.out, "cpu_resource is not set"));

  node.remove("trainer");
  node.set_cpu_policy("none");
  node.set_config("mode: enforce\npolicies: [{policy: closest}]");
  launch_with_nri();
  node.run({.name = "trainer", .milli = 14'000, .gpus = {0}});
  node.run({.name = "upf", .milli = 2000, .gpus = {1}});
  CHECK(finds("numa_misaligned warning upf"));
  CHECK(has(agent->node().findings(0).remedy(), "To steer it, set cpu_resource"));
}

}  // namespace
}  // namespace berth::test
