#pragma once

#include <absl/status/statusor.h>

#include <map>
#include <string>
#include <vector>

#include "agent/reconcile/node_state.h"
#include "qrm/engine.h"

namespace berth {

// The node's kubelet as a `static` policy.
struct KubeletModel {
  qrm::Section section;
  KubeletSettings settings;  // With the overrides, and no policy unknown.
  bool version_is_assumed = false;
  // Why the model may be wrong: first about how the kubelet decides, then about what is free.
  std::vector<std::string> setting_caveats;
  std::vector<std::string> state_caveats;
};

// `flags` are the kubelet's own, and override its settings. So does `version`, unless it is empty.
absl::StatusOr<KubeletModel> model_kubelet(const NodeState& node,
                                           const std::map<std::string, std::string>& flags,
                                           const std::string& version);

// The flags that model_kubelet() takes.
const std::vector<std::string_view>& kubelet_flag_names();

}  // namespace berth
