// Plans for pods that claim devices through DRA.

#include "providers/kubelet/settings.h"
#include "tests/support/desk.h"
#include "tests/support/dra_scene.h"

namespace berth::test {
namespace {

constexpr const char* kOneGpu = "exactly: {deviceClassName: gpu.nvidia.com}";

// A template named "t" with one request, or with `shared` a ResourceClaim.
std::string claim_yaml(const std::string& request, const std::string& more = "",
                       bool shared = false) {
  const std::string spec =
      fmt::format("{{devices: {{requests: [{{name: r, {}}}], {}}}}}", request, more);
  return fmt::format(
      "{{apiVersion: resource.k8s.io/v1, kind: ResourceClaim{}, metadata: {{name: t, namespace: "
      "ns}}, spec: {}}}\n---\n",
      shared ? "" : "Template", shared ? spec : "{spec: " + spec + '}');
}

std::string claimants(int replicas, const std::string& cpus = "2",
                      const std::string& source = "resourceClaimTemplateName: t") {
  return fmt::format(
      "{{kind: Deployment, metadata: {{name: d, namespace: ns}}, spec: {{replicas: {}, template: "
      "{{spec: {{resourceClaims: [{{name: gpu, {}}}], "
      "containers: [{{name: main, resources: {{claims: [{{name: gpu}}], limits: {{cpu: {}, memory: "
      "1Gi}}}}}}]}}}}}}}}\n---\n",
      replicas, source, cpus);
}

// A static kubelet, and a pod that has claimed the GPU of node 1.
struct ClaimingDesk : Desk {
  ClaimingDesk() {
    scene.kubelet.allocatable->holdings.memory.clear();
    scene.kubelet.allocatable->holdings.cpus -= cpus("0,16");
    KubeletState& state = scene.kubelet.state;
    state.cpu_checkpoint = {.policy = "static", .shared_pool = scene.topology.online};
    must(merge_kubelet_config("", "{cpuManagerPolicy: static, reservedSystemCPUs: '0,16'}",
                              state.settings));
    fill_in_defaults(state.settings);
    scene.add("holder").claims = {DraScene::claimed_gpu(1, "held")};
    save();
  }
  void save() {
    node = folder.path() + "/node";
    remove_tree(node);
    scene.write_snapshot(node);
  }
  [[nodiscard]] std::string cases(const std::string& manifest, const Words& flags = {}) const {
    nlohmann::json alignment = plan_json(manifest, flags)["details"][0]["claim_alignment"];
    if (alignment.is_null()) return "none";
    return fmt::format("{} {}", alignment["best_case"] == true ? "beside" : "far",
                       alignment["worst_case"] == true ? "beside" : "far");
  }
  [[nodiscard]] std::string doubts(const std::string& manifest) const {
    const nlohmann::json plan = plan_json(manifest);
    return plan["approximate"] ? plan["notes"].dump() : "";
  }

  DraScene scene;
};

TEST_CASE_FIXTURE(ClaimingDesk, "a plan counts the free devices of a class") {
  SUBCASE("without the API source") {}
  SUBCASE("with it") {
    scene.publish_gpus();
    save();
  }
  CHECK(verdicts(claim_yaml(kOneGpu) + claimants(4)) == "d-0 d-1 d-2 d-3:DynamicResources");
  CHECK(doubts(claim_yaml(kOneGpu) + claimants(1)) == "");
  CHECK(verdicts(claim_yaml("deviceClassName: gpu.nvidia.com, count: 2") + claimants(2)) ==
        "d-0 d-1:DynamicResources");
  CHECK(
      has(plan_json(claim_yaml("exactly: {deviceClassName: gpu.nvidia.com, allocationMode: All}") +
                    claimants(1))["pods"][0]["explanation"]
              .get<std::string>(),
          "needs every device of the class gpu.nvidia.com in its claim gpu, and the node has 3 "
          "free of 4"));
  CHECK(verdicts(claim_yaml("exactly: {deviceClassName: gpu.nvidia.com, allocationMode: All, "
                            "adminAccess: true}") +
                 claimants(2)) == "d-0 d-1");
  CHECK(verdicts(claim_yaml("firstAvailable: [{name: a, deviceClassName: gpu.nvidia.com, count: "
                            "2}, {name: b, deviceClassName: gpu.nvidia.com}]") +
                 claimants(3)) == "d-0 d-1 d-2:DynamicResources");
  CHECK(verdicts(claim_yaml(kOneGpu, "", true) + claimants(5, "1", "resourceClaimName: t")) ==
        "d-0 d-1 d-2 d-3 d-4");
  CHECK(verdicts(claim_yaml("exactly: {deviceClassName: gpu.amd.com}") + claimants(1)) ==
        "d-0:DynamicResources");
  CHECK(plan_json(claimants(1, "2", "resourceClaimName: held"))["pods"][0]["containers"][0]
                                                               ["device_nodes"][kNvidiaDriver][0] ==
        1);
}

TEST_CASE_FIXTURE(ClaimingDesk,
                  "a plan tells the best and the worst case of the scheduler's choice") {
  const std::string one = claim_yaml(kOneGpu);
  CHECK(cases(one + claimants(1)) == "beside far");
  CHECK(cases(one + claimants(1, "500m")) == "none");
  CHECK(cases(claimants(1, "2", "resourceClaimName: held")) == "far far");
  // Berth's own policy follows the devices, where their NUMA node has room.
  CHECK(cases(one + claimants(1), {"--policy=closest"}) == "beside beside");
  CHECK(cases(claimants(1, "2", "resourceClaimName: held"), {"--policy=closest"}) ==
        "beside beside");
  scene.add("hog", "12-15,28-31");
  save();
  CHECK(cases(one + claimants(1), {"--policy=closest"}) == "beside far");
}

TEST_CASE_FIXTURE(ClaimingDesk, "what of a claim is not judged is named") {
  for (const auto& [manifest, doubt] : std::vector<std::pair<std::string, std::string>>{
           {claim_yaml("exactly: {deviceClassName: gpu.nvidia.com, selectors: [{cel: {expression: "
                       "'device.x > 1'}}]}"),
            "the selector of its claim gpu: device.x > 1"},
           {claim_yaml(kOneGpu, "constraints: [{matchAttribute: a.io/b}]"),
            "matchAttribute a.io/b"},
           {claim_yaml(
                "exactly: {deviceClassName: dra.cpu, capacity: {requests: {dra.cpu/cpu: 4}}}"),
            "the capacity"},
           {claim_yaml("exactly: {deviceClassName: mig.nvidia.com}"),
            "not known without watch_api"},
           {claim_yaml("exactly: {deviceClassName: fast}"), "whose DeviceClass the manifests lack"},
           {claim_yaml("exactly: {deviceClassName: gpu.nvidia.com, allocationMode: All, selectors: "
                       "[{cel: {expression: 'device.y'}}]}"),
            "device.y"},
           {"", "whose ResourceClaimTemplate t the manifests lack"}})
    CHECK_MESSAGE(has(doubts(manifest + claimants(1)), doubt), doubt);
  for (const auto& [manifest, cause] : std::vector<std::pair<std::string, std::string>>{
           {claim_yaml("exactly: {count: 1}") + claimants(1), "has no deviceClassName"},
           {claim_yaml("exactly: {deviceClassName: a, cuont: 2}") + claimants(1),
            "did you mean 'count'"},
           {claimants(1, "1", "a: b"), "needs one of resourceClaimName"},
           {"{kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, resources: {claims: "
            "[{name: x}]}}]}}",
            "resourceClaims lack 'x'"}})
    CHECK_MESSAGE(has(plan(manifest).err, cause), cause);
}

TEST_CASE_FIXTURE(ClaimingDesk, "an extended resource that DRA backs is not refused") {
  CHECK(has(doubts(pod_yaml("p", "nvidia.com/gpu: 1")), "which a DRA driver may provide"));
  const std::string device_class =
      "{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: big}, spec: "
      "{extendedResourceName: example.com/big, "
      "selectors: [{cel: {expression: \"device.driver == 'gpu.nvidia.com' && "
      "device.attributes['gpu.nvidia.com'].type == 'gpu'\"}}]}}\n---\n";
  const std::string pods = pod_yaml("a", "example.com/big: 2") +
                           pod_yaml("b", "deviceclass.resource.kubernetes.io/big: 1") +
                           pod_yaml("c", "example.com/big: 1");
  CHECK(verdicts(device_class + pods) == "a b c:DynamicResources");
  CHECK(doubts(device_class + pods) == "");
  scene.publish_gpus();
  scene.api->node = {.name = "n", .taints = {{"example.com/big", "", "NoSchedule"}}};
  save();
  CHECK(verdicts(device_class + pod_yaml("a", "example.com/big: 2")) == "a");
}

}  // namespace
}  // namespace berth::test
