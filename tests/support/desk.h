#pragma once

// A folder in which a test writes manifests, and plans them on a snapshot.

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <filesystem>

#include "tests/support/fixtures.h"

namespace berth::test {

inline std::string pod_yaml(const std::string& name, const std::string& limits,
                            const std::string& metadata = "") {
  return fmt::format(
      "kind: Pod\nmetadata: {{name: {}, {}}}\nspec:\n  containers:\n  - name: main\n    "
      "resources:\n      limits: {{{}}}\n---\n",
      name, metadata, limits);
}

struct Desk {
  std::string file(const std::string& name, const std::string& text) const {
    must(write_file(folder.path() + '/' + name, text));
    return folder.path() + '/' + name;
  }
  Output plan(const std::string& manifest, const Words& flags = {}) const {
    return berth(Words{"plan", "--from", node, file("pods.yaml", manifest)} + flags);
  }
  nlohmann::json plan_json(const std::string& manifest, const Words& flags = {}) const {
    const Output output = plan(manifest, flags + Words{"-o", "json"});
    REQUIRE_MESSAGE(output.status < 2, output.err);
    return nlohmann::json::parse(output.out);
  }
  // "a b:OutOfcpu": each pod's name, with the reason if it is refused.
  std::string verdicts(const std::string& manifest, const Words& flags = {}) const {
    const nlohmann::json plan = plan_json(manifest, flags);
    std::string text;
    for (const nlohmann::json& pod : plan["pods"])
      text += (text.empty() ? "" : " ") + pod["pod"].get<std::string>() +
              (pod["admitted"] ? "" : ':' + pod["reason"].get<std::string>());
    return text;
  }
  // Makes the node a copy that the test may change.
  void copy(const std::string& name) {
    node = folder.path() + "/node";
    std::filesystem::copy(recording(name), node);
  }

  TemporaryDirectory folder;
  std::string node = recording("empty");
};

}  // namespace berth::test
