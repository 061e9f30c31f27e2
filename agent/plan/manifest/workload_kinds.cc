#include "agent/plan/manifest/workload_kinds.h"

#include <fmt/format.h>

#include <algorithm>

#include "agent/plan/manifest/resource_lists.h"
#include "base/text.h"
#include "protos/pod_request.h"

namespace berth {
namespace {

// Kubernetes' own kinds.

void read_pod(const Fields& /*spec*/, Workload& workload) {
  workload.add("", PodTemplate::of(workload.object.fields), 1);
}

// Indented too little or too much, these keys would silently plan other pods.
void refuse_misplaced_keys(const Fields& spec) {
  const Fields pod = spec.at("template");
  for (const char* key :
       {"resources", "containers", "initContainers", "nodeSelector", "affinity", "tolerations"}) {
    for (const Fields* wrong : {&spec, &pod}) {
      if (wrong->has(key))
        wrong->complain(key, fmt::format("{}: belongs further in, under template.spec", key));
    }
  }
  for (const char* key : {"replicas", "parallelism"}) {
    for (const Fields& wrong : {pod, pod.at("spec")}) {
      if (wrong.has(key))
        wrong.complain(key, fmt::format("{}: belongs further out, beside template", key));
    }
  }
}

// The number of pods that it has once whatever scales it has acted.
std::size_t scaled_replicas(const Fields& spec, const Workload& workload) {
  const std::size_t own = spec.count("replicas", 1);
  const Object* scaler = workload.objects.scaler_of(workload.object);
  if (scaler == nullptr || own == 0) return own;
  const Fields scaling = scaler->fields.at("spec");
  if (scaler->kind == "Rollout")
    return scaling.at("workloadRef").text("scaleDown", "never") == "never" ? own : 0;
  return std::min(std::max(own, scaling.count("minReplicas", 1)),
                  scaling.count("maxReplicas", SIZE_MAX));
}

// A controller's pods must keep running, and match its selector.
v1::PodRequest& add_controlled(const Fields& spec, std::size_t count, Workload& workload) {
  refuse_misplaced_keys(spec);
  v1::PodRequest& pod = workload.add("", spec, count);
  const Fields pod_spec = spec.at("template").at("spec");
  if (pod_spec.text("restartPolicy", "Always") != "Always")
    pod_spec.complain("restartPolicy",
                      "restartPolicy: a " + workload.object.kind + "'s pods must have Always");
  for (const auto& [key, value] : spec.at("selector").texts("matchLabels")) {
    if (!pod.labels().contains(key) || pod.labels().at(key) != value)
      spec.complain("selector", fmt::format("selector: the template lacks the label {}={}",
                                            excerpt(key), excerpt(value)));
  }
  return pod;
}

void read_replicated(const Fields& spec, Workload& workload) {
  add_controlled(spec, scaled_replicas(spec, workload), workload);
}

void read_daemon_set(const Fields& spec, Workload& workload) {
  v1::PodRequest& pod = add_controlled(spec, 1, workload);
  const auto tolerate = [&](const char* condition, const char* effect) {
    v1::Toleration& toleration = *pod.add_tolerations();
    toleration.set_key(fmt::format("node.kubernetes.io/{}", condition));
    toleration.set_operator_("Exists");
    toleration.set_effect(effect);
  };
  // Its controller adds these.
  for (const char* condition :
       {"disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"})
    tolerate(condition, "NoSchedule");
  if (spec.at("template").at("spec").flag("hostNetwork"))
    tolerate("network-unavailable", "NoSchedule");
}

std::size_t pods_of_job(const Fields& spec) {
  spec.refuse_misspelt_keys();
  return std::min(spec.count("parallelism", 1), spec.count("completions", SIZE_MAX));
}

void read_job(const Fields& spec, Workload& workload) {
  refuse_misplaced_keys(spec);
  workload.add("", spec, pods_of_job(spec));
  const Fields pod_spec = spec.at("template").at("spec");
  if (pod_spec.text("restartPolicy") == "Always")
    pod_spec.complain("restartPolicy", "restartPolicy: a Job's pods must have Never or OnFailure");
  if (!pod_spec.has("restartPolicy"))
    workload.caveats.emplace_back(
        "the API server refuses it until its pods have a restartPolicy of Never or OnFailure");
}

void read_cron_job(const Fields& spec, Workload& workload) {
  read_job(spec.at("jobTemplate").at("spec"), workload);
}

// Custom resources.

void read_leader_worker_set(const Fields& spec, Workload& workload) {
  const Fields group = spec.at("leaderWorkerTemplate");
  const std::size_t groups = spec.count("replicas", 1);
  // The size includes the leader.
  const std::size_t workers = std::max<std::size_t>(group.count("size", 1), 1) - 1;
  const char* leader = group.has("leaderTemplate") ? "leaderTemplate" : "workerTemplate";
  workload.add("leader", PodTemplate::of(group.at(leader)), groups);
  workload.add("worker", PodTemplate::of(group.at("workerTemplate")), groups * workers);
}

void read_job_set(const Fields& spec, Workload& workload) {
  for (const Fields& entry : spec.items("replicatedJobs")) {
    const Fields job = entry.at("template").at("spec");
    workload.add(entry.text("name"), job, entry.count("replicas", 1) * pods_of_job(job));
  }
}

// The roles are under a key such as pytorchReplicaSpecs.
void read_kubeflow_job(const Fields& spec, Workload& workload) {
  for (const std::string& key : spec.keys()) {
    if (!key.ends_with("ReplicaSpecs")) continue;
    const Fields roles = spec.at(key);
    for (const std::string& role : roles.keys()) {
      const Fields replicas = roles.at(role);
      replicas.refuse_misspelt_keys();
      const std::size_t otherwise = key == "mpiReplicaSpecs" && role == "Worker" ? 0 : 1;
      workload.add(lower_case(printable(role)), replicas, replicas.count("replicas", otherwise));
    }
  }
}

// Its runtime holds a JobSet, in which the job and the container named "node" do the training.
void read_train_job(const Fields& spec, Workload& workload) {
  const Fields reference = spec.at("runtimeRef");
  const std::string kind = reference.text("kind", "ClusterTrainingRuntime");
  const Object* runtime =
      workload.objects.find(kind, reference.text("name"),
                            kind == "TrainingRuntime" ? workload.object.namespace_name : "default");
  if (runtime == nullptr) {
    workload.left_out = fmt::format("its pods are described by the {} {}, which the manifests lack",
                                    excerpt(kind), excerpt(reference.text("name")));
    return;
  }
  const Fields defaults = runtime->fields.at("spec");
  read_job_set(defaults.at("template").at("spec"), workload);
  const Fields trainer = spec.at("trainer");
  const auto nodes = std::ranges::find(workload.replicas, "node", &Replicas::role);
  if (nodes == workload.replicas.end() || nodes->pod.containers().empty()) {
    workload.left_out = "its runtime has no job named node";
    return;
  }
  nodes->count = trainer.count("numNodes", defaults.at("mlPolicy").count("numNodes", 1));
  ContainerSpec size;
  read_container_resources(trainer.at("resourcesPerNode"), size);
  for (v1::ContainerRequest& container : *nodes->pod.mutable_containers()) {
    if (container.name() != "node" || !trainer.has("resourcesPerNode")) continue;
    container.clear_requests();
    container.clear_limits();
    store_resources(size.requests, *container.mutable_requests());
    store_resources(size.limits, *container.mutable_limits());
  }
  workload.caveats.emplace_back("the trainer may change its runtime's templates further");
}

void read_ray_cluster(const Fields& spec, Workload& workload) {
  workload.add("head", spec.at("headGroupSpec"), 1);
  for (const Fields& group : spec.items("workerGroupSpecs")) {
    const std::size_t replicas =
        std::min(std::max(group.count("replicas", 0), group.count("minReplicas", 0)),
                 group.count("maxReplicas", SIZE_MAX));
    workload.add(group.text("groupName", "worker"), group,
                 group.flag("suspend") ? 0 : replicas * group.count("numOfHosts", 1));
  }
  if (spec.flag("enableInTreeAutoscaling"))
    workload.caveats.emplace_back(
        "Ray's autoscaler adds a container to the head, and may add workers");
}

void read_ray_job(const Fields& spec, Workload& workload) {
  if (spec.has("rayClusterSpec")) read_ray_cluster(spec.at("rayClusterSpec"), workload);
  if (spec.text("submissionMode", "K8sJobMode") != "K8sJobMode") return;
  if (spec.has("submitterPodTemplate"))
    workload.add("submitter", PodTemplate::of(spec.at("submitterPodTemplate")), 1);
  else
    workload.caveats.emplace_back("its operator adds a small pod that submits the job");
}

void read_ray_service(const Fields& spec, Workload& workload) {
  read_ray_cluster(spec.at("rayClusterConfig"), workload);
}

void read_volcano_job(const Fields& spec, Workload& workload) {
  for (const Fields& task : spec.items("tasks"))
    workload.add(task.text("name", fmt::format("default{}", workload.replicas.size())), task,
                 task.count("replicas", 0));
}

void read_rollout(const Fields& spec, Workload& workload) {
  const Fields reference = spec.at("workloadRef");
  const Object* source = spec.has("workloadRef")
                             ? workload.objects.find(reference.text("kind"), reference.text("name"),
                                                     workload.object.namespace_name)
                             : &workload.object;
  if (source == nullptr) {
    workload.left_out =
        fmt::format("its pods are described by the {} {}, which the manifests lack",
                    excerpt(reference.text("kind")), excerpt(reference.text("name")));
    return;
  }
  // A PodTemplate has no spec of its own.
  workload.add("", source->kind == "PodTemplate" ? source->fields : source->fields.at("spec"),
               scaled_replicas(spec, workload));
}

// Knative gives each pod this container. It has no limits, and so makes the pod Burstable.
void add_queue_proxy(v1::PodRequest& pod) {
  v1::ContainerRequest& proxy = *pod.add_containers();
  proxy.set_name("queue-proxy");
  (*proxy.mutable_requests())["cpu"] = "25m";
}

void read_knative_service(const Fields& spec, Workload& workload) {
  PodTemplate revision = PodTemplate::of(spec.at("template"));
  revision.names_are_optional = true;
  const Fields annotations = revision.metadata.at("annotations");
  const auto scale = [&](const char* name, const char* older_name, std::size_t otherwise) {
    const std::string prefix = "autoscaling.knative.dev/";
    return annotations.count(prefix + name, annotations.count(prefix + older_name, otherwise));
  };
  const std::size_t count =
      std::max(scale("min-scale", "minScale", 0), scale("initial-scale", "initialScale", 1));
  add_queue_proxy(workload.add("", revision, count));
  workload.caveats.emplace_back(
      "it is planned at its initial scale, and with Knative's default for the queue-proxy "
      "container");
}

// Each component is a pod's spec, with no template around it.
void read_inference_service(const Fields& spec, Workload& workload) {
  for (const char* role : {"predictor", "transformer", "explainer"}) {
    if (!spec.has(role)) continue;
    const Fields component = spec.at(role);
    if (!component.has("containers") || component.has("model") || component.has("workerSpec")) {
      workload.left_out = fmt::format("the pods of its {} are described by a ServingRuntime", role);
      return;
    }
    workload.add(role, {component, component, true},
                 std::max<std::size_t>(component.count("minReplicas", 1), 1));
  }
  workload.caveats.emplace_back("KServe may add containers, and scale it further");
}

void read_virtual_machine(const Fields& spec, Workload& workload) {
  workload.is_stopped =
      spec.text("runStrategy") == "Halted" || (spec.has("running") && !spec.flag("running"));
  if (!workload.is_stopped)
    workload.left_out =
        "KubeVirt works out its pod, with an overhead that the manifest does not tell";
}

const std::vector<WorkloadKind>& all_kinds() {
  static const std::vector<WorkloadKind> kinds = {
      {"", "Pod", read_pod, "v1"},
      {"", "ReplicationController", read_replicated, "v1"},
      {"apps", "Deployment", read_replicated, "apps/v1"},
      {"apps", "StatefulSet", read_replicated, "apps/v1"},
      {"apps", "ReplicaSet", read_replicated, "apps/v1"},
      {"apps", "DaemonSet", read_daemon_set, "apps/v1"},
      {"batch", "Job", read_job, "batch/v1"},
      {"batch", "CronJob", read_cron_job, "batch/v1"},
      {"", "Service"},
      {"", "PodTemplate"},
      {"apps", "ControllerRevision"},
      {"apiextensions.k8s.io", "CustomResourceDefinition"},

      {"leaderworkerset.x-k8s.io", "LeaderWorkerSet", read_leader_worker_set},
      {"jobset.x-k8s.io", "JobSet", read_job_set},
      {"kubeflow.org", "MPIJob", read_kubeflow_job},
      {"kubeflow.org", "PyTorchJob", read_kubeflow_job},
      {"kubeflow.org", "TFJob", read_kubeflow_job},
      {"kubeflow.org", "XGBoostJob", read_kubeflow_job},
      {"kubeflow.org", "PaddleJob", read_kubeflow_job},
      {"kubeflow.org", "JAXJob", read_kubeflow_job},
      {"trainer.kubeflow.org", "TrainJob", read_train_job},
      {"trainer.kubeflow.org", "TrainingRuntime"},
      {"trainer.kubeflow.org", "ClusterTrainingRuntime"},
      {"ray.io", "RayCluster", read_ray_cluster},
      {"ray.io", "RayJob", read_ray_job},
      {"ray.io", "RayService", read_ray_service},
      {"batch.volcano.sh", "Job", read_volcano_job},
      {"argoproj.io", "Rollout", read_rollout},
      {"serving.knative.dev", "Service", read_knative_service},
      {"serving.knative.dev", "Configuration", read_knative_service},
      {"serving.kserve.io", "InferenceService", read_inference_service},
      {"serving.kserve.io", "ServingRuntime"},
      {"serving.kserve.io", "ClusterServingRuntime"},
      {"kubevirt.io", "VirtualMachine", read_virtual_machine},
      {"kubevirt.io", "VirtualMachineInstance", read_virtual_machine},
      {"kyverno.io", "Policy"},
      {"kyverno.io", "ClusterPolicy"},
      {"mutations.gatekeeper.sh", "Assign"},
      {"mutations.gatekeeper.sh", "ModifySet"},
      {"apps.kruise.io", "SidecarSet"},
  };
  return kinds;
}

}  // namespace

const WorkloadKind* find_workload_kind(const Object& object) {
  const std::string group = object.group();
  const bool is_built_in = std::ranges::count(Names{"", "apps", "batch", "extensions"}, group) > 0;
  for (const WorkloadKind& known : all_kinds()) {
    if (!known.only_version.empty() && is_built_in &&
        lower_case(known.kind) == lower_case(object.kind)) {
      if (known.kind != object.kind)
        object.fields.complain(
            "kind", fmt::format("kind: '{}' is not spelt as Kubernetes has it", object.kind));
      else if (!object.api_version.empty() && object.api_version != known.only_version)
        object.fields.complain("apiVersion",
                               fmt::format("apiVersion: a {} is {}, not {}", known.kind,
                                           known.only_version, excerpt(object.api_version)));
      return &known;
    }
    if (known.kind == object.kind && (known.group == group || object.api_version.empty()))
      return &known;
  }
  return nullptr;
}

}  // namespace berth
