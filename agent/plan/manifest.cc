#include "agent/plan/manifest.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "base/units.h"
#include "base/yaml/yaml_file.h"
#include "model/topology.h"

namespace berth {
namespace {

using Entry = YamlFile::Entry;

constexpr std::size_t kMostPodBytes = 64 * kMiB;

// About what one replica takes in memory.
std::size_t bytes_of(const PodSpec& pod, const std::string& name) {
  constexpr std::size_t kPerEntry = 128;
  std::size_t bytes = name.size() + pod.ref.namespace_name.size();
  for (const auto* texts : {&pod.labels, &pod.annotations}) {
    for (const auto& [key, value] : *texts) bytes += kPerEntry + key.size() + value.size();
  }
  for (const ContainerSpec& container : pod.containers) {
    bytes += kPerEntry + container.name.size();
    for (const auto* amounts : {&container.requests, &container.limits}) {
      for (const auto& [resource, amount] : *amounts) bytes += kPerEntry + resource.size();
    }
  }
  return bytes;
}

// A mapping's entries. One that is absent reads as null, at the mapping's line.
class Fields {
 public:
  Fields(YamlFile& file, const Entry& mapping, const Names& valid = {}) : mark_(mapping.mark) {
    file.for_each_key(mapping, valid, [&](const Entry& entry) {
      entries_.emplace(entry.key, entry);
      // Kubernetes has too many keys to validate, but a misspelling of one of these would silently
      // plan a different pod.
      for (const std::string_view name : {"resources", "initContainers", "replicas",
                                          "restartPolicy", "annotations", "parallelism"}) {
        if (entry.key != "resource" && is_misspelling(entry.key, name))
          file.complain(entry, unknown_name("key", entry.key, {name}));
      }
    });
  }

  Entry operator[](const std::string& key) const {
    const auto found = entries_.find(key);
    return found != entries_.end() ? found->second : Entry{.key = key, .mark = mark_};
  }
  [[nodiscard]] bool has(const std::string& key) const { return !(*this)[key].value.IsNull(); }

 private:
  YAML::Mark mark_;
  std::map<std::string, Entry> entries_;
};

class ManifestReader {
 public:
  ManifestReader(const std::string& name, Manifests& manifests)
      : name_(name), file_(name), manifests_(&manifests) {}

  absl::Status read(const std::string& text) {
    file_.for_each_document(
        text, [&](const Entry& document) { read_object(document, "", 0); }, kMostValuesInCommand);
    return file_.result();
  }

 private:
  std::string text(const Entry& entry) {
    return entry.value.IsNull() ? "" : printable(file_.scalar(entry).value_or(""));
  }

  void note(const Entry& where, const std::string& what) {
    constexpr std::size_t kMostNotes = 20;
    if (manifests_->notes.size() < kMostNotes)
      manifests_->notes.push_back(fmt::format("{}:{}: {}", name_, where.line(), what));
  }

  // The items of a PodList do not say that they are Pods.
  void read_object(const Entry& entry, const std::string& implied_kind, int depth) {
    constexpr int kDeepestList = 8;
    if (depth > kDeepestList) {
      file_.complain(entry, "lists are nested too deeply");
      return;
    }
    if (entry.value.IsSequence()) {
      file_.for_each_item(entry,
                          [&](const Entry& item) { read_object(item, implied_kind, depth + 1); });
      return;
    }
    if (!entry.value.IsMap()) {
      file_.complain(entry, "expected a Kubernetes object, with a kind");
      return;
    }
    const Fields object(file_, entry);
    const std::string kind = object.has("kind") ? text(object["kind"]) : implied_kind;
    if (kind.empty()) {
      file_.complain(entry, "has no kind, such as Pod or Deployment");
    } else if (kind.ends_with("List")) {
      file_.for_each_item(object["items"], [&](const Entry& item) {
        read_object(item, kind.substr(0, kind.size() - 4), depth + 1);
      });
    } else {
      read_workload(entry, object, kind);
    }
  }

  void read_workload(const Entry& entry, const Fields& object, const std::string& kind) {
    const Names replicated = {"Deployment", "StatefulSet", "ReplicaSet", "ReplicationController"};
    const Names others = {"Pod", "DaemonSet", "Job", "CronJob"};
    const bool has_replicas = std::ranges::count(replicated, kind) > 0;
    if (!has_replicas && std::ranges::count(others, kind) == 0) {
      const auto misspelt = [&](std::string_view known) {
        return lower_case(known) == lower_case(kind);
      };
      if (std::ranges::any_of(replicated, misspelt) || std::ranges::any_of(others, misspelt))
        file_.complain(object["kind"],
                       fmt::format("kind: '{}' is not spelt as Kubernetes has it", kind));
      note(entry, fmt::format("left out a {}, which is not a kind that Berth takes pods from",
                              excerpt(kind)));
      return;
    }
    const Fields metadata(file_, object["metadata"]);
    std::string name = text(metadata["name"]);
    if (name.empty()) name = text(metadata["generateName"]);
    if (name.empty())
      file_.complain(object["metadata"], fmt::format("the {} has no metadata.name", kind));

    Fields spec(file_, object["spec"]);
    if (kind == "CronJob") spec = Fields(file_, Fields(file_, spec["jobTemplate"])["spec"]);
    std::size_t copies = has_replicas ? number(spec["replicas"], 1) : 1;
    if (kind.ends_with("Job"))
      copies = std::min(number(spec["parallelism"], 1), number(spec["completions"], SIZE_MAX));
    PodSpec pod = read_pod(kind == "Pod" ? object : Fields(file_, spec["template"]));
    pod.ref.namespace_name = metadata.has("namespace") ? text(metadata["namespace"]) : "default";

    if (copies == 0) note(entry, fmt::format("{} {} asks for no pods", kind, excerpt(name)));
    if (copies > kMostPlannedPods - manifests_->pods.size()) {
      file_.complain(entry, fmt::format("with {} {}, there are more than {} pods to plan", kind,
                                        excerpt(name), kMostPlannedPods));
      return;
    }
    manifests_->bytes += copies * bytes_of(pod, name);
    if (manifests_->bytes > kMostPodBytes) {
      file_.complain(entry, fmt::format("with {} {}, the pods to plan take more than {}", kind,
                                        excerpt(name), format_bytes(kMostPodBytes)));
      return;
    }
    for (std::size_t i = 0; i < copies; ++i) {
      pod.ref.name = kind == "Pod" ? name : fmt::format("{}-{}", name, i);
      manifests_->pods.push_back(pod);
    }
  }

  std::size_t number(const Entry& entry, std::size_t otherwise) {
    if (entry.value.IsNull()) return otherwise;
    const auto value = parse_number<std::size_t>(text(entry));
    if (!value)
      file_.complain(
          entry, fmt::format("{}: '{}' is not a whole number", entry.key, excerpt(text(entry))));
    return value.value_or(otherwise);
  }

  PodSpec read_pod(const Fields& object) {
    PodSpec pod;
    const Fields metadata(file_, object["metadata"]);
    file_.for_each_key(metadata["labels"], {},
                       [&](const Entry& label) { pod.labels[printable(label.key)] = text(label); });
    file_.for_each_key(metadata["annotations"], {}, [&](const Entry& annotation) {
      if (!is_policy_annotation(annotation.key)) return;
      std::string value = annotation.value.IsNull() ? "" : file_.scalar(annotation).value_or("");
      std::ranges::replace_if(value, [](char c) { return c == '\n' || c == '\t'; }, ' ');
      pod.annotations[printable(annotation.key)] = printable(value);
    });
    const Fields spec(file_, object["spec"]);
    file_.for_each_item(spec["initContainers"],
                        [&](const Entry& item) { read_container(item, Role::kInit, pod); });
    file_.for_each_item(spec["containers"],
                        [&](const Entry& item) { read_container(item, Role::kApp, pod); });
    if (std::ranges::count(pod.containers, Role::kApp, &ContainerSpec::role) == 0)
      file_.complain(spec["containers"], "the pod has no containers");
    const Fields own(file_, spec["resources"]);
    pod.has_pod_resources = own["limits"].value.size() + own["requests"].value.size() > 0;
    if (spec["resourceClaims"].value.size() > 0)
      note(spec["resourceClaims"],
           "left out the pod's resource claims, which the scheduler allocates");
    return pod;
  }

  void read_container(const Entry& entry, Role role, PodSpec& pod) {
    const Fields fields(file_, entry);
    ContainerSpec container{.name = text(fields["name"]), .role = role};
    if (role == Role::kInit && text(fields["restartPolicy"]) == "Always")
      container.role = Role::kSidecar;
    if (container.name.empty()) file_.complain(entry, "the container has no name");
    if (std::ranges::count(pod.containers, container.name, &ContainerSpec::name) > 0)
      file_.complain(entry, fmt::format("two containers are named '{}'", excerpt(container.name)));
    for (const char* key : {"limits", "requests", "resource"}) {
      if (fields.has(key))
        file_.complain(
            fields[key],
            fmt::format("{}: a container has its limits and requests under 'resources'", key));
    }
    const Fields resources(file_, fields["resources"], {"limits", "requests", "claims"});
    container.limits = read_amounts(resources["limits"], nullptr);
    container.requests = read_amounts(resources["requests"], &container.limits);
    if (pod.containers.size() < kMostContainers)
      pod.containers.push_back(std::move(container));
    else
      file_.complain(entry, fmt::format("more than {} containers", kMostContainers));
  }

  // Applies the API server's validation, so that a pod which it would refuse gets no plan.
  Resources read_amounts(const Entry& mapping, const Resources* limits) {
    Resources amounts;
    file_.for_each_key(mapping, {}, [&](const Entry& entry) {
      const auto amount =
          Quantity::parse(entry.value.IsNull() ? "0" : file_.scalar(entry).value_or("0"));
      const std::string name = resource_name(entry);
      if (!file_.check(entry, amount.status())) return;
      amounts[name] = *amount;
      const bool exact = is_device_resource(name) || name.starts_with("hugepages-");
      if (exact && !amount->is_whole())
        file_.complain(entry, fmt::format("{}: {} is not a whole number", name, amount->str()));
      if (limits == nullptr) return;
      const auto limit = limits->find(name);
      if (exact && (limit == limits->end() || limit->second != *amount)) {
        file_.complain(entry, name + ": needs a limit that equals its request");
      } else if (limit != limits->end() && *amount > limit->second) {
        file_.complain(entry, fmt::format("{}: the request of {} is above the limit of {}", name,
                                          amount->str(), limit->second.str()));
      }
    });
    return amounts;
  }

  std::string resource_name(const Entry& entry) {
    constexpr std::string_view kHugepages = "hugepages-";
    if (entry.key.starts_with(kHugepages)) {
      const auto page = Quantity::parse(std::string_view(entry.key).substr(kHugepages.size()));
      if (file_.check(entry, page.status())) return hugepage_resource(page->rounded_up());
    } else if (const Names known = {kCpuResource, kMemoryResource, "ephemeral-storage",
                                    "hugepages-2Mi", "nvidia.com/gpu"};
               entry.key.find('/') == std::string::npos &&
               std::ranges::count(known, entry.key) == 0) {
      file_.complain(entry, unknown_name("resource", entry.key, known));
    }
    return printable(entry.key);
  }

  std::string name_;
  YamlFile file_;
  Manifests* manifests_;
};

}  // namespace

absl::Status read_manifests(const std::string& name, const std::string& text,
                            Manifests& manifests) {
  return ManifestReader(name, manifests).read(text);
}

}  // namespace berth
