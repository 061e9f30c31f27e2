#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/pattern.h"
#include "qrm/treatment.h"

namespace berth::qrm {

// Each label must be there, and match.
using LabelPatterns = std::map<std::string, Pattern>;

bool matches(const LabelPatterns& patterns, const Labels& labels);

// One of a policy's `rules`: the containers that it matches, and how they are to be placed.
struct Rule {
  int line = 0;
  std::string name;
  Pattern namespace_name;
  Pattern pod;
  Pattern container;
  Pattern qos;
  LabelPatterns labels;
  Treatment treatment;
  // The keys that a pod may ask for, with the values that it may give them.
  std::map<std::string, Pattern, std::less<>> allow;

  // "rule training", or "the rule at line 12".
  [[nodiscard]] std::string title() const;
  bool operator==(const Rule&) const = default;
};

// The result of applying the rules and the pod's annotations to one container.
struct RuleResult {
  Treatment treatment;
  const Rule* rule = nullptr;
  std::vector<std::string> ignored;  // The annotations that no rule allows.
  absl::Status status;               // Not OK if an allowed annotation is malformed.
};

// Applies the first rule that matches, and then the annotations that it allows.
RuleResult apply_rules(const std::vector<Rule>& rules, const PodSpec& pod,
                       const ContainerSpec& container);

}  // namespace berth::qrm
