#pragma once

// A policy file is a list of sections, of which a node uses the first that fits it.

#include <optional>
#include <string>
#include <vector>

#include "model/placement.h"
#include "qrm/policy.h"
#include "qrm/rules.h"

namespace berth::qrm {

struct NicSpeed {
  Pattern device;  // Any name of the port: its PCI address, an interface, or its product.
  std::uint64_t megabits = 0;
  bool operator==(const NicSpeed&) const = default;
};

// One entry of the config's `policies`: the nodes that it selects, and their policy and rules.
struct Section {
  int line = 0;
  std::string text;  // A config file with only this section, for planning away from the node.
  Pattern node_name;
  std::optional<Pattern> gpu_product;
  LabelPatterns node_labels;

  std::optional<Mode> mode;  // It can only lower the config's.
  std::string policy;        // One of all_policies(). It may be empty if the mode is observe.
  OptionValues options;
  std::map<std::string, PoolLimits> pools;
  std::vector<NicSpeed> nic_speeds;
  std::vector<Rule> rules;

  [[nodiscard]] absl::StatusOr<std::unique_ptr<Policy>> make_policy() const;
  bool operator==(const Section&) const = default;
};

// Null if none fits, or if a label that is not in an incomplete set could change the answer.
const Section* section_for(const std::vector<Section>& sections, const std::string& node_name,
                           const Labels& node_labels, bool labels_complete,
                           const Topology& topology);

// A section or rule that can never match.
struct DeadEntry {
  int line = 0;
  std::string why;
};

// The sections and rules that can never match. RE2 cannot compare expressions, so this understands
// only literals, alternatives of them, and prefixes such as "ml-.*". Other expressions are assumed
// to be reachable.
std::vector<DeadEntry> find_dead_entries(const std::vector<Section>& sections);

}  // namespace berth::qrm
