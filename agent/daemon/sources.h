#pragma once

// The table of sources. The agent, one-shot reads and snapshots all go by it.

#include <string>
#include <vector>

#include "agent/daemon/schedule.h"
#include "agent/daemon/source_readers.h"
#include "providers/snapshot/snapshot.h"

namespace berth {

// How much of the node a command needs. Each includes those before it. kEverything is all
// that the agent polls; what lies beyond is read only when a command needs it.
enum class ReadScope : std::uint8_t { kHardware, kTopology, kPods, kEverything, kRequests };

struct SourceSpec {
  Source source = Source::kKubelet;
  ReadScope scope = ReadScope::kEverything;  // The least that includes it.
  bool (*enabled)(const Config&) = [](const Config&) { return true; };
  PollTiming (*timing)(const Config&) = nullptr;
  // What the reader takes from the view, as text. When that changes, the source is read early.
  std::string (*question)(const NodeView&) = [](const NodeView&) { return std::string(); };
  // Likewise, for a change that needs only a partial read: one of what the view has gained.
  std::string (*partial_question)(const NodeView&) = [](const NodeView&) { return std::string(); };
  // Null for Berth's own reports, which are delivered and not polled.
  SourceReader (*make_reader)(const Config&) = nullptr;
  SnapshotFile snapshot;

  [[nodiscard]] bool is_on_demand() const { return scope == ReadScope::kRequests; }
};

// In reading order: a source may ask about what earlier ones have found.
const std::vector<SourceSpec>& all_sources();
std::vector<SnapshotFile> snapshot_files();

// One read. An exception becomes its status.
Observation observe(const SourceSpec& spec, const SourceReader& reader, const ReadInput& input,
                    TimePoint began);

}  // namespace berth
