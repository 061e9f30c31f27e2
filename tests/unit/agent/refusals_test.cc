// Which of the kubelet's refusals are explained, and against which state of the node.

#include <fmt/format.h>

#include "agent/plan/refusal_explanation.h"
#include "providers/api/refused_pods.h"
#include "providers/kubelet/settings.h"
#include "tests/support/agent.h"
#include "tests/support/scene.h"

namespace berth::test {
namespace {

nlohmann::json failed_pod(const std::string& name, const std::string& owner,
                          const std::string& message = "Pod was rejected: no") {
  return nlohmann::json::parse(fmt::format(
      R"({{"metadata": {{"namespace": "ns", "name": "{0}", "uid": "uid-{0}", "ownerReferences": [{{"uid": "{1}"}}]}},
          "spec": {{"containers": [{{"name": "main", "env": [{{"name": "A", "value": "hunter2"}}],
                                    "resources": {{"limits": {{"cpu": "6", "memory": "1Gi", "{3}": "1"}}}}}}]}},
          "status": {{"phase": "Failed", "reason": "TopologyAffinityError", "message": "{2}"}}}})",
      name, owner, message, Scene::gpu(1).resource));
}

// The only GPU is on NUMA node 1, where a pod has left two CPUs.
struct Refusing : Scene {
  Refusing() {
    kubelet.allocatable->holdings = {.cpus = topology.online - cpus("0,16"), .devices = {gpu(1)}};
    kubelet.state.cpu_checkpoint = {.policy = "static", .shared_pool = topology.online};
    must(merge_kubelet_config("",
                              "{cpuManagerPolicy: static, reservedSystemCPUs: '0,16', "
                              "topologyManagerPolicy: single-numa-node}",
                              kubelet.state.settings));
    fill_in_defaults(kubelet.state.settings);
    add("hog", "4-6,20-22");
    api = ApiReading();
    step();
  }
  // The watch waits for a list that the kubelet has given after the refusal.
  std::vector<RefusalToExplain> step(Duration later = 1s) {
    read(later);
    std::vector<RefusalToExplain> ready = watch.step(reconciler.state(now), now);
    read();
    std::ranges::move(watch.step(reconciler.state(now), now), std::back_inserter(ready));
    return ready;
  }
  void refuse(const std::string& name, const std::string& owner = "job") {
    api->refused_pods.push_back(*read_refused_pod(failed_pod(name, owner)));
  }

  RefusalWatch watch;
};

TEST_CASE("only a pod that was rejected counts as refused, and its environment is dropped") {
  CHECK_FALSE(read_refused_pod(failed_pod("a", "job", "The node was low on resource: memory.")));
  CHECK_FALSE(has(read_refused_pod(failed_pod("a", "job"))->manifest, "hunter2"));
}

TEST_CASE_FIXTURE(Refusing, "a refusal is explained by the node as it was") {
  bool has_cause = true;
  SUBCASE("the cause is still there") {}
  SUBCASE("it has gone since the pod came") {
    api->pods.push_back({.spec = {.ref = {"ns", "late", "uid-late"}}});
    step();
    api->pods.clear();
    remove("hog");
  }
  SUBCASE("it came just before the pod") {
    remove("hog");
    step();
    add("hog", "4-6,20-22");
  }
  SUBCASE("there is none") {
    remove("hog");
    step();
    has_cause = false;
  }
  refuse("late");
  const std::vector<RefusalToExplain> ready = step();
  REQUIRE(ready.size() == 1);
  const std::string text = explain_refusal(ready[0], default_config()).text;
  CHECK_MESSAGE(has(text, has_cause ? "The largest request that would fit has 2 CPUs"
                                    : "Berth finds no cause"),
                text);
  CHECK(step().empty());
}

TEST_CASE_FIXTURE(Refusing, "a controller that recreates a refused pod causes no flood") {
  std::size_t explained = 0;
  for (int i = 0; i < 50; ++i) {
    refuse(fmt::format("p{}", i));
    explained += step().size();
  }
  CHECK(explained == 3);
  CHECK(watch.counts().at("TopologyAffinityError") == 50);
  refuse("other", "another-job");
  CHECK(step().size() == 1);
  refuse("later");
  const std::vector<RefusalToExplain> later = step(10min);
  REQUIRE(later.size() == 1);
  CHECK(later[0].left_out == 47);
}

}  // namespace
}  // namespace berth::test
