#pragma once

// A snapshot is a folder of plain files; docs/snapshots.md describes each.

#include <absl/status/statusor.h>

#include <string>
#include <vector>

#include "base/pattern.h"
#include "model/readings.h"

namespace berth {

inline constexpr int kSnapshotFormat = 1;

// The kubelet's own files are optional: what is wrong with them goes to `problems`, and they are
// unknown. Of the pods' annotations only those that match are kept.
absl::StatusOr<Readings> read_snapshot(const std::string& directory,
                                       const std::vector<Pattern>& annotations,
                                       std::vector<std::string>& problems);

// Needs the kubelet's reading. Refuses a directory that holds anything.
absl::Status write_snapshot(const std::string& directory, const Readings& readings,
                            const std::string& topology_xml);

}  // namespace berth
