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
  bool is_what_if = false;           // Flags override the node's settings.
  bool changes_allocatable = false;  // They do so in a way that the Node's status does not show.
  bool lists_reserved_cpus = false;  // It is known to have a list, which overrides any amount.
  // Why the model may be wrong: first about how the kubelet decides, then about what is free.
  std::vector<std::string> setting_caveats;
  std::vector<std::string> state_caveats;

  // 34 for kubelet 1.34.
  [[nodiscard]] int minor_version() const {
    return *qrm::parse_minor_version(section.options.at("kubelet_version"));
  }
};

// `flags` are the kubelet's own, and override its settings. So does `version`, unless it is empty.
absl::StatusOr<KubeletModel> model_kubelet(const NodeState& node,
                                           const std::map<std::string, std::string>& flags,
                                           const std::string& version);

// The flags that model_kubelet() takes.
const std::vector<std::string_view>& kubelet_flag_names();

}  // namespace berth
