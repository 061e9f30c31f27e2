#pragma once

#include <list>
#include <vector>

#include "agent/allocate/context.h"

namespace berth::allocate {

// `berth release NAMESPACE/POD` while Berth enforces. The pod's containers go to the shared pool,
// and not to all CPUs, so that the others keep theirs to themselves.
class PodRelease {
 public:
  void begin(Context& context, Release call);
  void take(const Outcomes& outcomes);
  // Answers each caller once its containers have moved, or at its deadline.
  void advance(Context& context);

 private:
  struct Call {
    ReplyTo<absl::StatusOr<ReleaseResult>> reply;
    TimePoint deadline;
    std::vector<ContainerRef> moving;
    ReleaseResult result;
  };

  std::list<Call> calls_;
};

// Has the released pods placed again, or only the one that is named. Returns their names.
std::set<std::string> resume_pods(Ledger& ledger, const std::optional<PodRef>& pod);

absl::Status has_no_placement(const PodRef& pod);

// What a release would do. `leftovers` are the pins to undo unless Berth is enforcing.
absl::StatusOr<ReleaseResult> preview_release(const Context& context,
                                              const std::vector<Placement>& leftovers,
                                              const std::optional<PodRef>& pod);

}  // namespace berth::allocate
