// Workloads as people write them.

#include <re2/re2.h>

#include "tests/support/desk.h"

namespace berth::test {
namespace {

// In `spec`, POD stands for a pod template.
std::string workload(const std::string& api_version, const std::string& kind, std::string spec,
                     const std::string& name = "w") {
  RE2::GlobalReplace(&spec, "POD", "{spec: {containers: [{name: main, image: x}]}}");
  return fmt::format("{{apiVersion: {}, kind: {}, metadata: {{name: {}}}, spec: {{{}}}}}\n---\n",
                     api_version, kind, name, spec);
}

TEST_CASE("custom workloads are planned with their real counts") {
  const std::string ray =
      "headGroupSpec: {template: POD}, workerGroupSpecs: [{groupName: a, replicas: 9, maxReplicas: "
      "1, numOfHosts: 2, template: POD}, "
      "{groupName: b, minReplicas: 1, template: POD}, {groupName: c, template: POD}, {groupName: "
      "d, replicas: 3, suspend: true, template: POD}]";
  const std::string ray_pods = "w-head-0 w-a-0 w-a-1 w-b-0";
  for (const auto& [manifest, pods] : std::vector<std::pair<std::string, std::string>>{
           {workload("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet",
                     "replicas: 2, leaderWorkerTemplate: {size: 2, workerTemplate: POD}"),
            "w-leader-0 w-leader-1 w-worker-0 w-worker-1"},
           {workload("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet",
                     "leaderWorkerTemplate: {leaderTemplate: POD, workerTemplate: POD}"),
            "w-leader-0"},
           {workload("jobset.x-k8s.io/v1alpha2", "JobSet",
                     "replicatedJobs: [{name: a, template: {spec: {template: POD}}}, "
                     "{name: b, replicas: 2, template: {spec: {parallelism: 5, completions: 2, "
                     "template: POD}}}]"),
            "w-a-0 w-b-0 w-b-1 w-b-2 w-b-3"},
           {workload("kubeflow.org/v2beta1", "MPIJob",
                     "mpiReplicaSpecs: {Launcher: {template: POD}, Worker: {template: POD}}"),
            "w-launcher-0"},
           {workload("kubeflow.org/v1", "PyTorchJob",
                     "pytorchReplicaSpecs: {Master: {template: POD}, Worker: {replicas: 2, "
                     "template: POD}}"),
            "w-master-0 w-worker-0 w-worker-1"},
           {workload("kubeflow.org/v1", "TFJob",
                     "tfReplicaSpecs: {Worker: {template: POD}, PS: {template: POD}}"),
            "w-worker-0 w-ps-0"},
           {workload("ray.io/v1", "RayCluster", ray), ray_pods},
           {workload("ray.io/v1", "RayService", "rayClusterConfig: {" + ray + '}'), ray_pods},
           {workload("ray.io/v1", "RayJob",
                     "submitterPodTemplate: POD, rayClusterSpec: {" + ray + '}'),
            ray_pods + " w-submitter-0"},
           {workload("batch.volcano.sh/v1alpha1", "Job",
                     "tasks: [{name: a, template: POD}, {name: b, replicas: 2, template: POD}]"),
            "w-b-0 w-b-1"},
           {workload("argoproj.io/v1alpha1", "Rollout", "replicas: 2, template: POD"), "w-0 w-1"},
           {workload("argoproj.io/v1alpha1", "Rollout",
                     "replicas: 2, workloadRef: {kind: Deployment, name: d}") +
                workload("apps/v1", "Deployment", "replicas: 0, template: POD", "d"),
            "w-0 w-1"}}) {
    CAPTURE(manifest);
    const Desk desk;
    CHECK(desk.verdicts(manifest) == pods);
    CHECK(desk.plan_json(manifest)["approximate"] == false);
  }
}

TEST_CASE("what scales a workload, or ends before the others, is heeded or named") {
  const Desk desk;
  const std::string deployment = workload("apps/v1", "Deployment", "template: POD", "d");
  CHECK(desk.verdicts(deployment +
                      workload("autoscaling/v2", "HorizontalPodAutoscaler",
                               "minReplicas: 3, scaleTargetRef: {kind: Deployment, name: d}")) ==
        "d-0 d-1 d-2");
  CHECK(desk.verdicts(deployment +
                      workload("argoproj.io/v1alpha1", "Rollout",
                               "workloadRef: {kind: Deployment, name: d, scaleDown: onsuccess}")) ==
        "w-0");
  for (const auto& [manifest, caveat] : std::vector<std::pair<std::string, std::string>>{
           {deployment + deployment, "it is given again"},
           {pod_yaml("p", "", "annotations: {helm.sh/hook: pre-install}"),
            "Helm waits for this hook"},
           {workload("batch/v1", "Job", "template: POD"), "until its pods have a restartPolicy"},
           {workload("v1", "Pod",
                     "containers: [{name: a}], securityContext: {sysctls: [{name: "
                     "net.core.somaxconn}, {name: net.ipv4.tcp_rmem}]}"),
            "allowedUnsafeSysctls has net.core.somaxconn."}}) {
    const nlohmann::json plan = desk.plan_json(manifest);
    CHECK(plan["approximate"] == true);
    CHECK_MESSAGE(has(plan["notes"].dump(), caveat), plan["notes"]);
  }
}

TEST_CASE("a template without images is found, and an operator under k8s.io is no built-in") {
  const nlohmann::json plan = Desk().plan_json(
      workload("elasticsearch.k8s.elastic.co/v1", "Elasticsearch",
               "nodeSets: [{name: data, count: 2, podTemplate: {spec: {containers: [{name: a, "
               "resources: {limits: {cpu: 1}}}]}}}]") +
      workload("sparkoperator.k8s.io/v1beta2", "SparkApplication", "executor: {instances: 9}") +
      workload("networking.k8s.io/v1", "Ingress", "") +
      workload("mutations.gatekeeper.sh/v1", "Assign", "value: {containers: [{image: x}]}") +
      "{apiVersion: example.com/v1, kind: AllowList, metadata: {name: a}, items: [a]}");
  CHECK(plan["pods"].size() == 2);
  CHECK(has(plan["notes"].dump(), "No pod template was found in SparkApplication"));
  CHECK(!has(plan["notes"].dump(), "Ingress"));
}

TEST_CASE("a Knative Service is no Service, and its proxy makes the pod Burstable") {
  const nlohmann::json plan = Desk().plan_json(
      workload("v1", "Service", "") +
      workload("serving.knative.dev/v1", "Service",
               "template: {metadata: {annotations: {autoscaling.knative.dev/min-scale: '2'}}, "
               "spec: {containers: [{image: x, resources: {limits: {cpu: 1, memory: 64Mi}}}]}}"));
  REQUIRE(plan["pods"].size() == 2);
  CHECK(has(plan["pods"][0]["explanation"].get<std::string>(), "queue-proxy has no cpu limit"));
}

TEST_CASE("a TrainJob is planned from its runtime") {
  const std::string runtime =
      workload("trainer.kubeflow.org/v1alpha1", "ClusterTrainingRuntime",
               "template: {spec: {replicatedJobs: [{name: node, template: {spec: {template: {spec: "
               "{containers: [{name: node, image: x}]}}}}}]}}",
               "torch");
  CHECK(Desk().verdicts(workload("trainer.kubeflow.org/v1alpha1", "TrainJob",
                                 "runtimeRef: {name: torch}, trainer: {numNodes: 2, "
                                 "resourcesPerNode: {requests: {cpu: 4}}}") +
                        runtime) == "w-node-0 w-node-1:OutOfcpu");
}

TEST_CASE("in an unknown kind, pod templates are found by their shape, and the count is a guess") {
  const Desk desk;
  std::string manifest;
  for (int i = 0; i < 30; ++i) manifest += workload("v1", "ConfigMap", "", fmt::format("c{}", i));
  manifest += workload("example.com/v1", "RenderFarm",
                       "workers: {count: 2, template: POD}, stages: [{name: last, podSpec: "
                       "{containers: [{image: x}]}}], "
                       "patch: {containers: [{name: main}]}") +
              workload("apps.kruise.io/v1beta1", "StatefulSet", "replicas: 2, template: POD", "k") +
              workload("example.com/v1", "Database", "size: 3", "db");
  CHECK(desk.verdicts(manifest) == "w-workers-0 w-workers-1 w-last-0 k-0 k-1");
  CHECK(desk.plan(manifest).status == 0);
  const nlohmann::json plan = desk.plan_json(manifest);
  CHECK(plan["approximate"] == true);
  CHECK(has(plan["notes"][0].get<std::string>(), "RenderFarm default/w: its kind is unknown"));
  CHECK(has(plan["notes"][0].get<std::string>(), "the count of pods is a guess"));
  CHECK(has(plan["notes"][2].get<std::string>(), "No pod template was found in Database db"));
}

TEST_CASE("a workload that is left out is named in the JSON, and the exit status is 2") {
  const Desk desk;
  for (const auto& [api_version, kind, spec] : std::vector<std::array<std::string, 3>>{
           {"trainer.kubeflow.org/v1alpha1", "TrainJob", "runtimeRef: {name: torch}"},
           {"argoproj.io/v1alpha1", "Rollout", "workloadRef: {kind: Deployment, name: d}"},
           {"kubevirt.io/v1", "VirtualMachine", "template: {spec: {domain: {}}}"},
           {"serving.kserve.io/v1beta1", "InferenceService", "predictor: {model: {}}"},
           {"example.com/v1", "Cache", "size: 100000, template: POD"},
           {"kubeflow.org/v9", "PyTorchJob", "roles: {}"},
           {"example.com/v1", "Farm",
            "containers: [{image: x, resources: {limits: {cpu: $(CPUS)}}}]"}}) {
    for (const std::string& beside : {pod_yaml("p", ""), std::string()}) {
      CAPTURE(kind);
      const Output output = desk.plan(beside + workload(api_version, kind, spec), {"-o", "json"});
      CHECK(output.status == 2);
      const nlohmann::json plan = nlohmann::json::parse(output.out);
      CHECK(plan["left_out"][0]["kind"] == kind);
      CHECK(plan["left_out"][0]["name"] == "w");
      CHECK(plan["approximate"] == true);
      CHECK(plan["pods"].size() == (beside.empty() ? 0 : 1));
    }
  }
  const std::string harmless =
      pod_yaml("p", "") + workload("monitoring.coreos.com/v1", "ServiceMonitor", "") +
      workload("serving.kserve.io/v1alpha1", "ServingRuntime", "containers: [{image: x}]") +
      workload("kubevirt.io/v1", "VirtualMachine", "runStrategy: Halted") +
      workload("example.com/v1", "AllowList", "items: [a]");
  CHECK(desk.plan(harmless).status == 0);
  CHECK(desk.plan_json(harmless)["approximate"] == false);
}

TEST_CASE("plan reads what kubectl reads") {
  const Desk desk;
  CHECK(desk.verdicts(workload("apps/v1", "Deployment",
                               "replicas: 1, template: POD, replicas: 3.0")) == "w-0 w-1 w-2");
  CHECK(desk.verdicts(pod_yaml("p", "cpu: 99, cpu: 1")) == "p");
  CHECK(
      desk.verdicts(
          R"({"kind":"Pod","metadata":{"name":"a","labels":{"x":"\ud83d\uDE00 \ud83d \\ud83d \/"}},"spec":{"containers":[{"name":"c"}]}})"
          "\n"
          R"({"kind":"Pod","metadata":{"name":"b"},"spec":{"containers":[{"name":"c"}]}})") ==
      "a b");
  CHECK(desk.verdicts(R"(Pulled: example.com/charts/shop:1.0.0
Digest: sha256:0123
---
# Source: shop/templates/empty.yaml

---
# Source: shop/templates/web.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: RELEASE-NAME-web
  annotations:
spec:
  replicas:
  template:
    spec:
      nodeSelector:
        {}
      affinity:
        podAffinity:
      containers:
        - name: web
          resources:
            null
---
# Source: shop/templates/tests/connection.yaml
apiVersion: v1
kind: Pod
metadata: {name: test, annotations: {helm.sh/hook: test}}
spec: {containers: [{name: wget}]}
)") == "RELEASE-NAME-web-0");
}

TEST_CASE("what the API server would refuse gets no plan") {
  const Desk desk;
  const auto pod = [](const std::string& container, const std::string& spec = "") {
    return workload("v1", "Pod", "containers: [{name: main, " + container + "}], " + spec);
  };
  for (const auto& [manifest, cause] : std::vector<std::pair<std::string, std::string>>{
           {pod("resources: {limits: {hugepages-2Mi: 4Mi}}"),
            "hugepages need a request or a limit of cpu or memory"},
           {pod("resources: {limits: {hugepages-2Mi: 3Mi, cpu: 1}}"),
            "3Mi is not a whole number of pages"},
           {pod("resources: {requests: {example.com/gpu: 1}}"),
            "needs a limit that equals its request"},
           {pod("resources: {limits: {requests.example.com/gpu: 1}}"), "only a ResourceQuota"},
           {pod("", "resources: {limits: {example.com/gpu: 1}}"), "only cpu, memory and hugepages"},
           {pod("resources: {requests: {cpu: 2}}", "resources: {requests: {cpu: 1}}"),
            "below the 2 that its containers request"},
           {pod("resources: {requests: {cpu: 1}, limits: {cpu: 4}}",
                "resources: {limits: {cpu: 2}}"),
            "below that of main"},
           {pod("ports: [{containerPort: 1, hostPort: 80}, {containerPort: 2, hostPort: 80}]"),
            "host port 80/TCP twice"},
           {pod("ports: [{containerPort: 1, hostPort: 80}]", "hostNetwork: true"),
            "hostPort must equal containerPort"},
           {pod("ports: [{containerPort: 1, hostPort: 70000}]"), "70000 is not a port"},
           {pod("ports: [{containerPort: 1, hostPort: 80, protocol: tcp}]"), "did you mean 'TCP'"},
           {pod("resources: {limits: {example.com/gpu/x: 1}}"), "is no resource's name"},
           {pod("resources: {requests: {cpu: 2}}") +
                workload("v1", "LimitRange", "limits: [{type: Container, default: {cpu: 1}}]"),
            "requests more cpu than the default limit of 1 in LimitRange default/w"},
           {pod("resources: {limits: {cpu: 2}}") +
                workload("v1", "LimitRange", "limits: [{type: Container, max: {cpu: 1}}]"),
            "has more cpu than the max of 1"},
           {pod("") + workload("v1", "LimitRange", "limits: [{type: Pod, min: {cpu: 1}}]"),
            "the pod requests less cpu than the min"},
           {workload("v1", "Pod", "containers: [{name: a}]", "a, namespace: Bad_NS"),
            "is no namespace's name"},
           {workload("apps/v1", "Deployment", "resources: {}, template: POD"),
            "belongs further in"},
           {workload("apps/v1", "Deployment",
                     "template: {spec: {replicas: 3, containers: [{name: a}]}}"),
            "belongs further out"},
           {pod("", "tolerations: [{value: a}]"), "a toleration needs a key"},
           {pod("", "nodeselector: {a: b}"), "did you mean 'nodeSelector'"},
           {pod("",
                "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: "
                "{nodeSelectorTerms: "
                "[{matchExpressions: [{key: a, operator: In}]}]}}}"),
            "In needs some values"},
           {workload("v1", "Pod", "containers: [{name: My_App}]"), "is no container's name"},
           {workload("v1", "Pod", "containers: [{name: a}]", "My_Pod"), "is no Pod's name"},
           {workload("extensions/v1beta1", "Deployment", "template: POD"),
            "a Deployment is apps/v1, not extensions/v1beta1"},
           {workload("apps/v1", "Deployment", "replicas: -1, template: POD"),
            "is not a whole number"},
           {workload("apps/v1", "Deployment", "selector: {matchLabels: {app: a}}, template: POD"),
            "the template lacks the label app=a"},
           {workload("apps/v1", "Deployment",
                     "template: {spec: {restartPolicy: Never, containers: [{name: a}]}}"),
            "must have Always"},
           {workload("batch/v1", "Job",
                     "template: {spec: {restartPolicy: Always, containers: [{name: a}]}}"),
            "Never or OnFailure"}}) {
    const Output output = desk.plan(manifest);
    CHECK_MESSAGE(output.status == 2, manifest);
    CHECK_MESSAGE((has(output.err, "pods.yaml:1: ") && has(output.err, cause)), output.err);
    CHECK(output.out.empty());
  }
}

}  // namespace
}  // namespace berth::test
