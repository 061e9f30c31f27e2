#pragma once

// Sequences of pods, with what the kubelet's own managers decided for each.

#include <nlohmann/json.hpp>

#include <string>
#include <vector>

#include "tests/support/agent.h"

namespace berth::test {

inline const std::string kSharedCases = "../shared/admission/";
inline const std::string kSharedMachines = "../shared/machines/";

inline std::vector<nlohmann::json> read_cases(const std::string& path) {
  std::vector<nlohmann::json> cases;
  const std::string text = must(read_file(path));
  for (const std::string_view line : split(trim(text), '\n'))
    cases.push_back(nlohmann::json::parse(line));
  return cases;
}

// Makes `folder` a snapshot of the case's empty node, with its pods in pods.json.
inline void write_case(const nlohmann::json& one, const std::string& cases_folder,
                       const std::string& folder) {
  const std::string machine = one.at("machine");
  write_tree(
      folder,
      {{"/topology.xml",
        must(read_file((machine.starts_with("syn-") ? cases_folder : kSharedMachines) + machine))},
       {"/list.json", "{}"},
       {"/allocatable.json", one.at("allocatable").dump()},
       {"/kubelet-config.yaml", one.at("kubelet_config").dump()},
       {"/pods.json", nlohmann::json{{"kind", "List"}, {"items", one.at("pods")}}.dump(1, '\t')}});
}

}  // namespace berth::test
