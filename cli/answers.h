#pragma once

// What the commands for one node and for a fleet do alike.

#include "agent/plan/manifest/manifests.h"
#include "cli/commands.h"
#include "protos/berth.pb.h"

namespace berth::cli {

absl::StatusOr<Manifests> read_pods(const Arguments& arguments);
// The agent sees only pods, and so cannot tell what the manifests had besides.
void add_what_the_manifests_lack(const Manifests& manifests, v1::PlanResponse& plan);
absl::Status left_out_error(const Manifests& manifests);

// Whether the finding is as bad as --fail-on says.
bool fails_check(const v1::Finding& finding, const Arguments& arguments);

// Nothing if the node has no such pod.
std::optional<v1::Explanation> explain_named_pod(const v1::Node& node,
                                                 const v1::PodSelection& wanted);

}  // namespace berth::cli
