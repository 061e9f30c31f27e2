#pragma once

#include "agent/reconcile/node_state.h"
#include "config/config.h"
#include "protos/profiles.pb.h"
#include "qrm/profiles.h"

namespace berth {

// The reason shown with a verdict of "now" when no pod could actually request the GPUs.
inline constexpr std::string_view kNotOffered = "No device plugin is known to offer these GPUs.";

// One verdict for each profile, in order.
absl::StatusOr<std::vector<qrm::ProfileVerdict>> judge_profiles(
    const std::vector<Profile>& profiles, const NodeState& node, const Config& config);

absl::StatusOr<v1::ProfilesResponse> check_profiles(const NodeState& node,
                                                    const v1::ProfilesRequest& request,
                                                    const Config& config);

// The verdicts on the config's profiles, judged again only when the view or the config has changed.
class CachedProfileVerdicts {
 public:
  // Empty if they cannot be judged.
  v1::ProfilesResponse on(const NodeState& node, const std::shared_ptr<const Config>& config);

 private:
  std::uint64_t revision_ = 0;
  std::shared_ptr<const Config> config_;
  std::shared_ptr<const Labels> node_labels_;
  v1::ProfilesResponse verdicts_;
};

}  // namespace berth
