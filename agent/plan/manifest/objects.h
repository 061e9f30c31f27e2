#pragma once

// The Kubernetes objects of some manifests, as kubectl would find them.

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "agent/plan/manifest/fields.h"

namespace berth {

struct Object {
  std::string api_version;  // Empty if the manifest has none.
  std::string kind;
  std::string namespace_name;
  std::string name;
  Fields fields;

  // "apps" for "apps/v1", and "" for "v1".
  [[nodiscard]] std::string group() const;
  [[nodiscard]] bool is_custom_resource() const;
  // "Deployment shop/web".
  [[nodiscard]] std::string title() const;
};

class Objects {
 public:
  // Adds the objects of a YAML or JSON text, and of its Lists. `file` must outlive this.
  void read(YamlFile& file, const std::string& text);

  [[nodiscard]] const std::vector<Object>& all() const { return objects_; }
  // Null if there is none. An object of a kind that has no namespaces is found in "default".
  [[nodiscard]] const Object* find(const std::string& kind, const std::string& name,
                                   const std::string& namespace_name = "default") const;

  [[nodiscard]] std::vector<const Object*> of_kind(const std::string& kind,
                                                   const std::string& namespace_name) const;

  // The HorizontalPodAutoscaler or the Rollout that scales the object, or null.
  [[nodiscard]] const Object* scaler_of(const Object& object) const;

 private:
  using Key = std::tuple<std::string, std::string, std::string>;  // Kind, namespace and name.

  void add(YamlFile& file, const YamlFile::Entry& entry, const Object* list, int depth);

  std::vector<Object> objects_;
  std::map<Key, std::size_t> positions_;
  std::map<Key, std::size_t> scaler_positions_;  // By what they scale.
};

}  // namespace berth
