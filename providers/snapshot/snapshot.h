#pragma once

// A snapshot is a folder or an archive of plain files; docs/snapshots.md describes each.

#include <absl/status/statusor.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/pattern.h"
#include "model/readings.h"
#include "providers/snapshot/snapshot_files.h"

namespace berth {

inline constexpr int kSnapshotFormat = 1;
inline constexpr const char* kTopologyFile = "topology.xml";

// The optional file of one source.
struct SnapshotFile {
  std::string name;  // Empty if the source has none.
  // Nothing if the source has no reading.
  std::function<std::optional<std::string>(const Readings&)> print;
  std::function<absl::Status(const std::string& text, const std::vector<Pattern>& annotations,
                             Readings&)>
      parse;
};

// The hardware and the kubelet are always there; `files` are those of the other sources.
// The kubelet's own files are optional: what is wrong with them goes to `problems`, and they are
// unknown. Of the pods' annotations only those that match are kept.
absl::StatusOr<Readings> read_snapshot(const SnapshotFiles& snapshot,
                                       const std::vector<SnapshotFile>& files,
                                       const std::vector<Pattern>& annotations,
                                       std::vector<std::string>& problems);

// Needs the kubelet's reading.
FilesByName print_snapshot(const std::vector<SnapshotFile>& files, const Readings& readings,
                           const std::string& topology_xml);

}  // namespace berth
