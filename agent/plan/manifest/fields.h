#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/yaml/yaml_file.h"
#include "model/runtime.h"

namespace berth {

// One mapping of a manifest. A key that is absent reads as null, at the mapping's line. Mistakes
// are recorded in the file, which must outlive this.
class Fields {
 public:
  using Entry = YamlFile::Entry;

  // With `valid` empty, any key will do.
  Fields(YamlFile& file, const Entry& mapping, const Names& valid = {});

  Entry operator[](const std::string& key) const;
  [[nodiscard]] bool has(const std::string& key) const { return !(*this)[key].value.IsNull(); }
  [[nodiscard]] std::vector<std::string> keys() const;
  [[nodiscard]] YamlFile& file() const { return *file_; }
  // "pods.yaml:12".
  [[nodiscard]] std::string place() const;

  // The value under the key, as a mapping, a list of mappings, and so on.
  [[nodiscard]] Fields at(const std::string& key, const Names& valid = {}) const;
  [[nodiscard]] std::vector<Fields> items(const std::string& key) const;
  [[nodiscard]] std::string text(const std::string& key, const std::string& otherwise = "") const;
  [[nodiscard]] std::string choice(const std::string& key, const Names& choices,
                                   const std::string& otherwise) const;
  [[nodiscard]] Labels texts(const std::string& key) const;
  [[nodiscard]] std::size_t count(const std::string& key, std::size_t otherwise) const;
  [[nodiscard]] bool flag(const std::string& key) const;

  // Records a mistake at the mapping, or at one of its keys.
  void complain(const std::string& what) const;
  void complain(const std::string& key, const std::string& what) const;
  // Kubernetes has too many keys to validate, but a misspelling of some would silently plan a
  // different pod.
  void refuse_misspelt_keys() const;

 private:
  YamlFile* file_;
  YAML::Mark mark_;
  std::map<std::string, Entry> entries_;
};

}  // namespace berth
