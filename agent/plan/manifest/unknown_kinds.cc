#include "agent/plan/manifest/unknown_kinds.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/status.h"
#include "base/text.h"
#include "protos/pod_request.h"

namespace berth {
namespace {

// What the mappings above a value have said.
struct Surroundings {
  std::string role;
  std::size_t count = 1;
  const Fields* parent = nullptr;
  bool is_in_template = false;
};

// Patches and policies have lists of containers too, but give them no image. Nor does a template
// whose operator fills it in, which shows by its key and its resources.
bool is_pod_spec(const Fields& fields, bool is_in_template) {
  const YAML::Node containers = fields["containers"].value;
  return containers.IsSequence() &&
         std::any_of(containers.begin(), containers.end(), [&](const YAML::Node& container) {
           return container.IsMap() &&
                  (container["image"] || (is_in_template && container["resources"]));
         });
}

void search(YamlFile& file, const YamlFile::Entry& entry, Surroundings around, Workload& workload) {
  if (entry.value.IsSequence()) {
    for (const YAML::Node& item : entry.value)
      search(file, {.key = entry.key, .mark = item.Mark(), .value = item}, around, workload);
  }
  if (!entry.value.IsMap()) return;
  const Fields fields(file, entry);
  for (const char* name :
       {"size", "count", "instances", "parallelism", "minReplicas", "replicaCount", "replicas"})
    around.count = parse_number<std::uint32_t>(fields[name].value.Scalar()).value_or(around.count);
  const std::string key = lower_case(entry.key);
  if (!key.ends_with("spec") && !key.ends_with("template"))
    around.role =
        lower_case(excerpt(fields["name"].value.IsScalar() ? fields.text("name") : entry.key));
  around.is_in_template = key.ends_with("template") || (around.is_in_template && key == "spec");
  if (is_pod_spec(fields, around.is_in_template)) {
    const bool has_metadata = entry.key == "spec" && around.parent != nullptr;
    const Fields metadata = has_metadata ? around.parent->at("metadata") : Fields(file, {});
    workload.add(around.role, {metadata, fields, true}, around.count);
    return;
  }
  around.parent = &fields;
  for (const std::string& child : fields.keys()) search(file, fields[child], around, workload);
}

}  // namespace

void guess_pods(Workload& workload) {
  const Fields& object = workload.object.fields;
  YamlFile file(object.file().name(), YamlFile::RepeatedKeys::kKeepLast);
  for (const std::string& key : object.keys()) {
    if (key != "metadata" && key != "status") search(file, object[key], {}, workload);
  }
  if (workload.replicas.empty()) return;
  if (const absl::Status mistakes = file.result(); !mistakes.ok())
    workload.left_out = fmt::format("what looks like its pod template is no valid pod ({})",
                                    split(message_of(mistakes), '\n').front());
  if (std::ranges::max(workload.replicas, {}, &Replicas::count).count > kMostPlannedPods)
    workload.left_out = "what looks like its count of pods is too large to be one";
  workload.caveats.emplace_back(
      "its kind is unknown, so its pod templates were found by their shape, and the count of pods "
      "is a guess");
}

}  // namespace berth
