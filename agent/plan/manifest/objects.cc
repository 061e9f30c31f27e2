#include "agent/plan/manifest/objects.h"

#include <fmt/format.h>

#include "base/text.h"

namespace berth {
namespace {

// A custom kind such as AllowList may have items of its own.
bool has_objects(const YAML::Node& items) {
  return items.IsSequence() && items.size() > 0 && items[0].IsMap() && items[0]["metadata"];
}

}  // namespace

std::string Object::group() const {
  const std::size_t slash = api_version.find('/');
  return slash == std::string::npos ? "" : api_version.substr(0, slash);
}

bool Object::is_custom_resource() const {
  // Some operators have a group under k8s.io too.
  static const Pattern kBuiltIn = *Pattern::compile(
      "[^.]*|(.*\\.)?(networking|authorization|storage|scheduling|node|resource|"
      "admissionregistration|"
      "apiregistration|coordination|discovery|certificates|apiserver|autoscaling|events|config)\\."
      "k8s\\.io");
  return !kBuiltIn.matches(group());
}

std::string Object::title() const {
  return fmt::format("{} {}/{}", excerpt(kind), excerpt(namespace_name), excerpt(name));
}

void Objects::read(YamlFile& file, const std::string& text) {
  file.for_each_document(
      text, [&](const YamlFile::Entry& document) { add(file, document, nullptr, 0); },
      kMostValuesInCommand);
}

const Object* Objects::find(const std::string& kind, const std::string& name,
                            const std::string& namespace_name) const {
  const auto found = positions_.find({kind, namespace_name, name});
  return found == positions_.end() ? nullptr : &objects_[found->second];
}

std::vector<const Object*> Objects::of_kind(const std::string& kind,
                                            const std::string& namespace_name) const {
  std::vector<const Object*> found;
  for (auto entry = positions_.lower_bound({kind, namespace_name, ""});
       entry != positions_.end() && std::get<0>(entry->first) == kind &&
       std::get<1>(entry->first) == namespace_name;
       ++entry)
    found.push_back(&objects_[entry->second]);
  return found;
}

const Object* Objects::scaler_of(const Object& object) const {
  const auto found = scaler_positions_.find({object.kind, object.namespace_name, object.name});
  return found == scaler_positions_.end() ? nullptr : &objects_[found->second];
}

void Objects::add(YamlFile& file, const YamlFile::Entry& entry, const Object* list, int depth) {
  constexpr int kDeepestList = 8;
  constexpr std::string_view kList = "List";
  if (depth > kDeepestList) {
    file.complain(entry, "lists are nested too deeply");
    return;
  }
  if (entry.value.IsSequence()) {
    file.for_each_item(entry, [&](const auto& item) { add(file, item, list, depth + 1); });
    return;
  }
  if (!entry.value.IsMap()) {
    file.complain(entry, "expected a Kubernetes object, with a kind");
    return;
  }
  const Fields fields(file, entry);
  Object object{
      .api_version = fields.text("apiVersion"), .kind = fields.text("kind"), .fields = fields};
  // The items of a PodList do not say that they are Pods.
  if (object.kind.empty() && list != nullptr) {
    object.api_version = list->api_version;
    object.kind = list->kind.substr(0, list->kind.size() - kList.size());
  }
  if (object.kind.empty()) {
    // Helm prints these two lines ahead of a chart that it has pulled from a registry.
    if (!fields.has("Pulled") || !fields.has("Digest"))
      fields.complain("has no kind, such as Pod or Deployment");
  } else if (object.kind.ends_with(kList) && !fields.has("spec") &&
             (!object.is_custom_resource() || has_objects(fields["items"].value))) {
    file.for_each_item(fields["items"],
                       [&](const auto& item) { add(file, item, &object, depth + 1); });
  } else {
    const Fields metadata = fields.at("metadata");
    object.namespace_name = metadata.text("namespace", "default");
    object.name = metadata.text("name", metadata.text("generateName"));
    positions_[{object.kind, object.namespace_name, object.name}] = objects_.size();
    if (object.kind == "HorizontalPodAutoscaler" || object.kind == "Rollout") {
      const Fields target =
          fields.at("spec").at(object.kind == "Rollout" ? "workloadRef" : "scaleTargetRef");
      scaler_positions_[{target.text("kind"), object.namespace_name, target.text("name")}] =
          objects_.size();
    }
    objects_.push_back(std::move(object));
  }
}

}  // namespace berth
