#pragma once

// Reading one value of a YAML file as a type. After a mistake, `target` is as it was.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.h"
#include "base/yaml/yaml_file.h"
#include "model/gpu_requests.h"

namespace berth {

template <typename Target, typename Parse>
void read_value(YamlFile& file, const YamlFile::Entry& entry, Target& target, const Parse& parse) {
  const auto text = file.scalar(entry);
  if (!text) return;
  auto value = parse(*text);
  if (file.check(entry, value.status())) target = *std::move(value);
}

inline void read_count(YamlFile& file, const YamlFile::Entry& entry, int least, int most,
                       int& target) {
  read_value(file, entry, target, [&](const std::string& text) -> absl::StatusOr<int> {
    const auto number = parse_number<int>(text);
    if (number && *number >= least && *number <= most) return *number;
    return absl::InvalidArgumentError(
        fmt::format("'{}' is not a whole number from {} to {}", excerpt(text), least, most));
  });
}

// `names` are in the order of the enumeration.
template <typename Enum, typename NameList>
void read_choice(YamlFile& file, const YamlFile::Entry& entry, const NameList& names,
                 Enum& target) {
  read_value(file, entry, target, [&](const std::string& text) -> absl::StatusOr<Enum> {
    const auto* const found = std::ranges::find(names, lower_case(text));
    if (found != names.end()) return static_cast<Enum>(found - names.begin());
    return absl::InvalidArgumentError(
        fmt::format("'{}' is not one of {}", excerpt(text), fmt::join(names, ", ")));
  });
}

inline void read_pci_ids(YamlFile& file, const YamlFile::Entry& entry, std::vector<PciId>& ids) {
  const std::vector<std::string> texts = file.scalars(entry);
  // An empty list would let every GPU pass.
  if (texts.empty()) file.complain(entry, entry.key + ": expected a PCI id, or a list of them");
  for (const std::string& text : texts) {
    const auto id = PciId::parse(text);
    if (file.check(entry, id.status())) ids.push_back(*id);
  }
}

}  // namespace berth
