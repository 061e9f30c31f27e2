#pragma once

// The kubelet's settings, as its config files and its flags write them.

#include <absl/status/statusor.h>

#include <map>
#include <string>

#include "model/kubelet.h"

namespace berth {

// What a key that a config lacks stands for.
enum class ConfigCoverage : std::uint8_t {
  kWhole,          // The kubelet's default.
  kOnlyOverrides,  // A value that the config does not tell.
};

// Merges a KubeletConfiguration, in YAML or JSON, over `settings`, as the kubelet merges a drop-in:
// maps merge by key, anything else is replaced, and null removes. It also takes the reply of
// /configz, kubeadm's ConfigMap and OpenShift's KubeletConfig, and refuses any other kind.
// `name` is for messages.
absl::StatusOr<ConfigCoverage> merge_kubelet_config(const std::string& name,
                                                    const std::string& text,
                                                    KubeletSettings& settings);
absl::StatusOr<ConfigCoverage> read_kubelet_config(const std::string& path,
                                                   KubeletSettings& settings);
// Holds only the known values.
std::string to_yaml(const KubeletSettings& settings);

// `flags` are the kubelet's own, by name without dashes. Others are ignored.
void apply_kubelet_flags(const std::multimap<std::string, std::string>& flags,
                         KubeletSettings& settings);

// Sets what is absent to what a kubelet uses where it is told nothing.
void fill_in_defaults(KubeletSettings& settings);

}  // namespace berth
