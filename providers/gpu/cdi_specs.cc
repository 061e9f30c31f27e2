#include "providers/gpu/cdi_specs.h"

#include <fmt/format.h>

#include "base/yaml/yaml_file.h"

namespace berth {

CdiSpec parse_cdi_spec(const std::string& text) {
  try {
    const std::vector<YAML::Node> documents = load_documents(text);
    if (documents.empty()) return {};
    CdiSpec spec{.kind = printable(documents.front()["kind"].as<std::string>())};
    for (const YAML::Node& device : documents.front()["devices"])
      spec.devices.insert(device["name"].as<std::string>());
    return spec;
  } catch (const YAML::Exception&) {
    return {};
  }
}

CdiKinds CdiSpecs::read() {
  constexpr std::size_t kLargestSpec = 4 * kMiB;
  auto before = std::exchange(specs_, {});
  // In a pod, /var/run may be mounted without the link that leads from it to /run.
  for (const char* directory : {"/etc/cdi", "/var/run/cdi", "/run/cdi"}) {
    for (const std::string& name : list_directory(root_.resolve(directory))) {
      const std::string path = root_.resolve(fmt::format("{}/{}", directory, name));
      const auto file = identify(path);
      if (!(name.ends_with(".json") || name.ends_with(".yaml")) || !file.ok() ||
          specs_.contains(path))
        continue;
      if (const auto known = before.find(path);
          known != before.end() && known->second.first == *file)
        specs_.insert(before.extract(known));
      else if (const auto text = read_text_file(path, kLargestSpec); text.ok())
        specs_[path] = {*file, parse_cdi_spec(*text)};
    }
  }
  CdiKinds kinds;
  for (const auto& [path, file] : specs_) {
    for (const std::string& device : file.second.devices) kinds[device].insert(file.second.kind);
  }
  return kinds;
}

}  // namespace berth
