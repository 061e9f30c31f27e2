#pragma once

// The reads of a simulated node's sources, on a clock of the simulation's own. A read takes the
// truth when it begins, and arrives some time later, so one source's news overtakes another's.

#include <array>
#include <optional>

#include "agent/reconcile/reconciler.h"
#include "tests/simulation/world.h"

namespace berth::test {

class Sources {
 public:
  Sources(const World& world, Dice& dice) : world_(&world), dice_(&dice) {}

  // Makes one source hang, fail or lie for a while, or restarts the kubelet.
  void upset(TimePoint now);
  // As a new agent finds them.
  void forget();
  // Begins the reads that are due, and returns those that have ended.
  std::vector<Observation> advance(TimePoint now);
  // When the last fault ends.
  [[nodiscard]] TimePoint healthy_from() const;
  [[nodiscard]] bool has_lied_since(TimePoint time) const { return last_lie_ >= time; }

 private:
  enum class Fault : std::uint8_t { kHang, kFail, kLie };
  struct Reader {
    Source source = Source::kKubelet;
    Fault fault = Fault::kHang;
    TimePoint fault_ends;
    std::optional<Observation> reading;
    TimePoint arrives;
  };

  Observation read(Source source, bool lying, TimePoint now);
  std::shared_ptr<const KubeletReading> read_kubelet(bool lying, TimePoint now);

  const World* world_;
  Dice* dice_;
  std::array<Reader, 3> readers_ = {{{Source::kKubelet}, {Source::kRuntime}, {Source::kKernel}}};
  TimePoint settled_at_;
  TimePoint last_lie_;
  std::shared_ptr<const KubeletReading> earlier_;
};

}  // namespace berth::test
