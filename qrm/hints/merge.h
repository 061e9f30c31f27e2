#pragma once

#include <optional>
#include <vector>

#include "qrm/hints/hints.h"

namespace berth::qrm {

// The best set of at most `widest` nodes that every proposal prefers.
std::optional<Mask> merge_preferred(const std::vector<Proposal>& proposals, int widest,
                                    bool prefer_closest, Admission& admission);

// What best-effort settles for when no set is preferred by all: the best of the sets that one hint
// from each proposal have in common.
Mask merge_unpreferred(const std::vector<Proposal>& proposals, bool prefer_closest,
                       Admission& admission);

// Katalyst's merge, which keeps a hint for each resource.
std::optional<Affinities> merge_numeric(const std::vector<Proposal>& proposals,
                                        Admission& admission);

// Why no set is preferred by all.
std::string explain_mismatch(const std::vector<Proposal>& proposals, const TopologyPolicy& policy,
                             const Machine& machine);

}  // namespace berth::qrm
