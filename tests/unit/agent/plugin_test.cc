// External policies, over real sockets.

#include <doctest/doctest.h>

#include <mutex>

#include "agent/plugins/external/plugin_calls.h"
#include "base/rpc/handler.h"
#include "demo/simulated_server.h"
#include "protos/qrm.pb.h"
#include "tests/support/agent.h"
#include "tests/support/machines.h"

namespace berth::test {
namespace {

namespace api = resourceplugin::v1alpha1;

const std::string kService = "/resourceplugin.v1alpha1.ResourcePlugin/";

struct Hosted {
  qrm::Decision admit(const std::string& name, Duration timeout = 20s) {
    PluginCalls calls(*host, timeout);
    return engine.admit(make_pod(name, "cpu=2 memory=1Gi"), state, &calls);
  }
  [[nodiscard]] absl::Status register_caller(const std::string& version,
                                             const std::string& endpoint) const {
    api::RegisterRequest request;
    request.set_version(version);
    request.set_endpoint(endpoint);
    request.set_resource_name("cpu");
    request.mutable_options()->set_with_topology_alignment(true);
    return connect(folder.path() + "/kubelet.sock")
        ->ask<api::Empty>({"/resourceplugin.v1alpha1.Registration/Register"}, request, 20s)
        .status();
  }

  TemporaryDirectory folder;
  std::unique_ptr<PluginHost> host =
      must(PluginHost::start(folder.path(), /*empty_hints_refuse=*/true));
  qrm::Engine engine = make_engine(
      make_topology({}),
      {.policy = "closest",
       .rules = {{.pod = must(Pattern::compile("x.*")), .treatment = {.external = {"cpu"}}}}});
  qrm::State state;
};

TEST_CASE("the example plugin's allocation is taken, with its variables") {
  Hosted hosted;
  const auto plugin = must(
      Child::start({built("examples/berth-example-plugin"), "watch", hosted.folder.path()}, {}));
  REQUIRE(eventually([&] { return hosted.host->find("cpu").ok(); }));
  CHECK(hosted.admit("x1").allocations.at(0).cpus.str() == "14-15");
  const Allocation second = hosted.admit("x2").allocations.at(0);
  CHECK(second.cpus.str() == "6-7");
  CHECK(second.environment == Labels{{"EXAMPLE_NODE", "0"}});
}

TEST_CASE("a plugin that lies or hangs fails only its own pods, and is told to forget them") {
  Hosted hosted;
  demo::SimulatedServer plugin(
      hosted.folder.path() + "/p.sock",
      {kService + "GetTopologyHints", kService + "Allocate", kService + "RemovePod"});
  must(plugin.start());
  CHECK(absl::IsInvalidArgument(hosted.register_caller("v2", "p.sock")));
  CHECK(absl::IsInvalidArgument(hosted.register_caller("v1alpha1", "../p.sock")));
  must(hosted.register_caller("v1alpha1", "p.sock"));
  const auto answer = [&](const std::string& method, const auto& message) {
    plugin.answer(kService + method,
                  [bytes = rpc::serialise(message)](const std::string&, const rpc::CallPtr& call) {
                    call->reply(bytes);
                  });
  };
  const auto give = [&](const std::string& property, const std::string& list) {
    api::ResourceAllocationResponse response;
    api::ResourceAllocationInfo& info =
        (*response.mutable_allocation_result()->mutable_resource_allocation())["cpu"];
    info.set_oci_property_name(property);
    info.set_allocation_result(list);
    answer("Allocate", response);
  };
  std::mutex mutex;
  std::set<std::string> removed;
  plugin.answer(kService + "RemovePod",
                rpc::handler<api::RemovePodRequest>([&](const api::RemovePodRequest& request,
                                                        const rpc::CallPtr& call) {
                  const std::lock_guard lock(mutex);
                  removed.insert(request.pod_uid());
                  call->reply(rpc::share(""));
                }).handle);
  const auto was_removed = [&](const std::string& uid) {
    return eventually([&] {
      const std::lock_guard lock(mutex);
      return removed.contains(uid);
    });
  };
  answer("GetTopologyHints", api::ResourceHintsResponse());
  REQUIRE(hosted.admit("own").allocations.at(0).cpus.str() == "2-3");
  const qrm::State before = hosted.state;

  for (const auto& [property, list, cause] : std::vector<std::array<std::string, 3>>{
           {"CpusetCpus", "1,4", "it gave CPU 1, reserved"},
           {"CpusetCpus", "3-4", "it gave CPU 3, taken"},
           {"CpusetCpus", "15-16", "it gave CPU 16, offline or absent"},
           {"CpusetCpus", "many", "is not a list of ids"},
           {"CpusetMems", "7", "it gave NUMA node 7, which the machine lacks"}}) {
    give(property, list);
    const qrm::Decision decision = hosted.admit("x" + list);
    CHECK(decision.reason == "ExternalPolicyError");
    CHECK_MESSAGE(has(decision.explanation, cause), decision.explanation);
    CHECK(was_removed("x" + list));
  }
  CHECK(hosted.state == before);

  give("CpusetCpus", "8-9");
  CHECK(hosted.admit("x-good").admitted);
  PluginCalls calls(*hosted.host, 20s);
  qrm::Engine::release("x-good", hosted.state, &calls);
  CHECK(was_removed("x-good"));

  // A plan never calls Allocate, whose lie would refuse the pod.
  give("CpusetCpus", "0");
  qrm::State scratch;
  CHECK(hosted.engine.plan(make_pod("x-plan", "cpu=2 memory=1Gi"), scratch, &calls).admitted);

  api::ResourceHintsResponse hints;
  (*hints.mutable_resource_hints())["cpu"].add_hints()->add_nodes(9);
  answer("GetTopologyHints", hints);
  CHECK(has(hosted.admit("x-hint").explanation, "it hinted at NUMA node 9"));
  (*hints.mutable_resource_hints())["cpu"].clear_hints();
  answer("GetTopologyHints", hints);
  CHECK(has(hosted.admit("x-empty").explanation, "nothing fits"));
  api::ResourceHintsEntries absent;
  absent.add_resource_hints()->set_key("cpu");
  answer("GetTopologyHints", absent);
  CHECK(hosted.engine.plan(make_pod("x-absent", "cpu=2 memory=1Gi"), scratch, &calls).admitted);
  plugin.answer(kService + "GetTopologyHints", [](const std::string&, const rpc::CallPtr&) {});
  CHECK(hosted.admit("x-hung", 50ms).reason == "ExternalPolicyError");
  CHECK(hosted.admit("another").admitted);
  plugin.stop();
}

TEST_CASE("a plugin is told each container's type and index as Katalyst has them") {
  Hosted hosted;
  demo::SimulatedServer plugin(hosted.folder.path() + "/p.sock", {kService + "GetTopologyHints"});
  std::mutex mutex;
  std::string told;
  plugin.answer(kService + "GetTopologyHints",
                rpc::handler<api::ResourceRequest>([&](const api::ResourceRequest& request,
                                                       const rpc::CallPtr& call) {
                  const std::lock_guard lock(mutex);
                  told += api::ContainerType_Name(request.container_type()) +
                          std::to_string(request.container_index()) + ' ';
                  call->reply(rpc::share(""));
                }).handle);
  must(plugin.start());
  must(hosted.register_caller("v1alpha1", "p.sock"));
  PodSpec pod{.ref = {.name = "x", .uid = "x"},
              .containers = {{.name = "setup", .role = Role::kInit},
                             {.name = "mesh", .role = Role::kSidecar},
                             {.name = "first"},
                             {.name = "second"}}};
  const auto types = [&] {
    PluginCalls calls(*hosted.host, 20s);
    hosted.engine.plan(pod, hosted.state, &calls);
    const std::lock_guard lock(mutex);
    return std::exchange(told, "");
  };
  CHECK(types() == "INIT0 INIT1 MAIN0 SIDECAR1 ");
  pod.annotations["kubernetes.io/main-container-name"] = "second";
  CHECK(types() == "INIT0 INIT1 SIDECAR0 MAIN1 ");
  plugin.stop();
}

TEST_CASE("by default an empty list of hints means no preference") {
  const TemporaryDirectory folder;
  CHECK(must(PluginHost::start(folder.path()))->judge_empty_hints("cpu").ok());
}

TEST_CASE("a pod is not allocated again while its RemovePod may still arrive") {
  Hosted hosted;
  demo::SimulatedServer plugin(
      hosted.folder.path() + "/p.sock",
      {kService + "GetTopologyHints", kService + "Allocate", kService + "RemovePod"});
  std::mutex mutex;
  Words calls;
  bool removal_hangs = true;
  for (const std::string method : {"GetTopologyHints", "Allocate", "RemovePod"}) {
    plugin.answer(kService + method, [&, method](const std::string&, const rpc::CallPtr& call) {
      const std::lock_guard lock(mutex);
      if (method != "GetTopologyHints") calls.push_back(method);
      if (method != "RemovePod" || !removal_hangs) call->reply(rpc::share(""));
    });
  }
  const auto last_call = [&] {
    const std::lock_guard lock(mutex);
    return calls.empty() ? "" : calls.back();
  };
  must(plugin.start());
  must(hosted.register_caller("v1alpha1", "p.sock"));
  hosted.host->remove_pod("cpu", "x");
  REQUIRE(eventually([&] { return last_call() == "RemovePod"; }));
  CHECK_FALSE(hosted.admit("x", 300ms).admitted);
  {
    const std::lock_guard lock(mutex);
    CHECK(std::ranges::count(calls, "Allocate") == 0);
    removal_hangs = false;
  }
  CHECK(hosted.admit("x").admitted);
  CHECK(last_call() == "Allocate");
  plugin.stop();
}

}  // namespace
}  // namespace berth::test
