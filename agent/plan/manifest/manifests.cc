#include "agent/plan/manifest/manifests.h"

#include <fmt/format.h>

#include <algorithm>
#include <list>

#include "agent/plan/manifest/claims.h"
#include "agent/plan/manifest/unknown_kinds.h"
#include "agent/plan/manifest/workload_kinds.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "model/workload.h"

namespace berth {
namespace {

constexpr std::size_t kMostPodBytes = 64 * kMiB;
constexpr std::size_t kMostManifestBytes = 16 * kMiB;

// Such a hook does not run when the chart is installed or upgraded.
bool is_later_helm_hook(const Object& object) {
  const std::string hooks = object.fields.at("metadata").at("annotations").text("helm.sh/hook");
  return !hooks.empty() && hooks.find("install") == std::string::npos &&
         hooks.find("upgrade") == std::string::npos;
}

// Such an object bears on the pods of others.
bool is_consulted(const std::string& kind) {
  return std::ranges::count(Names{"LimitRange", "RuntimeClass", "HorizontalPodAutoscaler",
                                  "ResourceClaim", "ResourceClaimTemplate", "DeviceClass"},
                            kind) > 0;
}

// Each pod of a plan stays, which is not so for these.
void add_caveats_on_lifetime(Workload& workload) {
  const Object& object = workload.object;
  const Fields metadata = object.fields.at("metadata");
  if (metadata.at("annotations").text("helm.sh/hook").find("pre-") != std::string::npos &&
      (object.kind == "Job" || object.kind == "Pod"))
    workload.caveats.emplace_back(
        "Helm waits for this hook to end before it starts the other pods, and here it stays");
  const Object* last = workload.objects.find(object.kind, object.name, object.namespace_name);
  if (metadata.has("name") && last != &object && last->api_version == object.api_version)
    workload.caveats.emplace_back(
        "it is given again and planned again, where kubectl apply would make only the last");
}

void check_name(const Object& object) {
  constexpr std::size_t kLongestName = 253;
  static const Pattern kDnsName =
      *Pattern::compile(R"([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)");
  const Fields metadata = object.fields.at("metadata");
  // The API server adds letters to a generateName.
  const std::string name = lower_release_name(object.name) + (metadata.has("name") ? "" : "x");
  if (!is_dns_label(object.namespace_name))
    metadata.complain("namespace",
                      fmt::format("'{}' is no namespace's name", excerpt(object.namespace_name)));
  if (object.name.empty())
    metadata.complain(fmt::format("the {} has no metadata.name", excerpt(object.kind)));
  else if (name.size() > kLongestName || !kDnsName.matches(name))
    metadata.complain("name", fmt::format("'{}' is no {}'s name: use lower-case letters, digits, "
                                          "dashes and dots",
                                          excerpt(object.name), object.kind));
}

// Gathers what each object comes to.
class PodCollector {
 public:
  void add(const Object& object, const Objects& objects) {
    const WorkloadKind* known = find_workload_kind(object);
    Workload workload{.object = object, .objects = objects};
    if (known == nullptr) guess_pods(workload);
    if (known == nullptr ? workload.replicas.empty() : known->read == nullptr) {
      const bool may_start_pods = known == nullptr && object.is_custom_resource();
      (may_start_pods ? custom_objects_ : other_objects_)[object.kind].push_back(&object);
    } else if (is_later_helm_hook(object)) {
      remark(object, "is a Helm hook that an installation does not run");
    } else {
      if (known != nullptr) read_known(*known, workload);
      add_caveats_on_lifetime(workload);
      take(workload);
    }
  }

  Manifests finish() && {
    for (const auto& [kind, objects] : other_objects_)
      manifests_.remarks.push_back(
          fmt::format("{}: {} a {}{}: that kind starts no pod", objects.front()->fields.place(),
                      is_consulted(kind) ? "consulted" : "left out", excerpt(kind),
                      objects.size() > 1 ? fmt::format(" and {} more", objects.size() - 1) : ""));
    for (const auto& [kind, objects] : custom_objects_) {
      std::vector<std::string> names;
      for (const Object* object : objects) names.push_back(excerpt(object->name));
      manifests_.notes.push_back(
          fmt::format("No pod template was found in {} {}. If its operator starts pods, they are "
                      "not in this plan.",
                      excerpt(kind), name_some(names)));
    }
    return std::move(manifests_);
  }

 private:
  static void read_known(const WorkloadKind& kind, Workload& workload) {
    check_name(workload.object);
    const Fields spec = workload.object.fields.at("spec");
    spec.refuse_misspelt_keys();
    kind.read(spec, workload);
    // It may be of a version that keeps its templates elsewhere.
    if (workload.replicas.empty() && workload.left_out.empty() && !workload.is_stopped)
      workload.left_out = "it has no pod template where this kind keeps them";
  }

  void remark(const Object& object, std::string_view what) {
    manifests_.remarks.push_back(
        fmt::format("{}: {} {}", object.fields.place(), object.title(), what));
  }

  void take(const Workload& workload) {
    const Object& object = workload.object;
    if (!workload.left_out.empty()) {
      v1::LeftOut& entry = manifests_.left_out.emplace_back();
      entry.set_kind(object.kind);
      entry.set_namespace_(object.namespace_name);
      entry.set_name(object.name);
      entry.set_reason(workload.left_out);
      manifests_.caveats.push_back(
          fmt::format("{} is left out: {}.", object.title(), workload.left_out));
      return;
    }
    const std::size_t before = manifests_.pods.size();
    for (const Replicas& replicas : workload.replicas) {
      if (!add_replicas(object, replicas)) return;
    }
    if (manifests_.pods.size() == before) remark(object, "asks for no pods");
    for (const std::string& caveat : workload.caveats)
      manifests_.caveats.push_back(fmt::format("{}: {}.", object.title(), caveat));
  }

  bool add_replicas(const Object& object, const Replicas& replicas) {
    if (replicas.count > kMostPlannedPods - manifests_.pods.size()) {
      object.fields.complain(fmt::format("with {}, there are more than {} pods to plan",
                                         object.title(), kMostPlannedPods));
      return false;
    }
    bytes_ += replicas.count * (replicas.pod.SpaceUsedLong() + object.name.size());
    if (bytes_ > kMostPodBytes) {
      object.fields.complain(fmt::format("with {}, the pods to plan take more than {}",
                                         object.title(), format_bytes(kMostPodBytes)));
      return false;
    }
    const std::string stem = object.name + (replicas.role.empty() ? "" : '-' + replicas.role);
    for (std::size_t i = 0; i < replicas.count; ++i)
      manifests_.pods.emplace_back(replicas.pod)
          .set_name(object.kind == "Pod" ? stem : fmt::format("{}-{}", stem, i));
    return true;
  }

  Manifests manifests_;
  std::size_t bytes_ = 0;
  // Those without pods, by kind.
  std::map<std::string, std::vector<const Object*>> custom_objects_;
  std::map<std::string, std::vector<const Object*>> other_objects_;
};

}  // namespace

absl::StatusOr<Manifests> read_manifests(const std::vector<ManifestFile>& files) {
  // An object may refer to one in a later file, so all are parsed first.
  std::list<YamlFile> parsed;
  Objects objects;
  std::size_t bytes = 0;
  for (const ManifestFile& file : files) {
    bytes += file.text.size();
    if (bytes > kMostManifestBytes)
      return absl::InvalidArgumentError("the manifests have more than " +
                                        format_bytes(kMostManifestBytes) + " together");
    objects.read(parsed.emplace_back(file.name, YamlFile::RepeatedKeys::kKeepLast), file.text);
  }
  PodCollector collector;
  for (const Object& object : objects.all()) collector.add(object, objects);
  Manifests manifests = std::move(collector).finish();
  manifests.device_classes = read_device_classes(objects);
  for (const YamlFile& file : parsed) RETURN_IF_ERROR(file.result());
  return manifests;
}

}  // namespace berth
