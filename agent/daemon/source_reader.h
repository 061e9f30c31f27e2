#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "agent/daemon/schedule.h"
#include "agent/reconcile/reconciler.h"
#include "config/config.h"

namespace berth {

struct ReadInput {
  const Config& config;
  const NodeView& view;
  std::function<bool()> interrupted;
};

enum class SourceChange : std::uint8_t { kNone, kChanged, kRestarted };

// Ties one provider to the config and the view. The agent and one-shot reads use the same ones.
struct SourceReader {
  Source source = Source::kKubelet;
  // These three are pure, so any thread may call them.
  std::function<bool(const Config&)> enabled = [](const Config&) { return true; };
  std::function<PollTiming(const Config&)> timing;
  // What the probe takes from the view, as text. When it changes, the source is read early.
  std::function<std::string(const NodeView&)> question = [](const NodeView&) { return ""; };

  // These are called by one thread at a time. `read` may block, and sets readings and status.
  std::function<void(const ReadInput&, Observation&)> read;
  int descriptor = -1;  // Readable when `news` has some.
  std::function<SourceChange()> change = [] { return SourceChange::kNone; };

  [[nodiscard]] Observation observe(const ReadInput& input, TimePoint began) const;
};

// In reading order. They keep the config's host root and topology file.
std::vector<SourceReader> make_readers(const Config& config);

}  // namespace berth
