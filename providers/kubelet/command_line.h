#pragma once

// The kubelet's flags: from its process, or from the files in which distributions keep them.

#include <absl/status/statusor.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/os/host_root.h"

namespace berth {

struct KubeletCommandLine {
  // By name without dashes. A flag given twice has its values in order.
  std::multimap<std::string, std::string> flags;
  std::string working_directory;

  // Takes "--name=value" and "--name", "value".
  void add(const std::vector<std::string>& arguments);
  [[nodiscard]] std::optional<std::string> last(const std::string& name) const;
  // The flag's value as an absolute path on the host.
  [[nodiscard]] std::optional<std::string> path(const std::string& name) const;
};

// Nothing if no kubelet process shows in the host's /proc.
std::optional<KubeletCommandLine> find_kubelet_command_line(const HostRoot& root);

// These give the arguments that a file holds.

// A systemd EnvironmentFile, in its variables that have KUBELET in their names.
std::vector<std::string> arguments_in_environment_file(const std::string& text);
// MicroK8s's args/kubelet.
std::vector<std::string> arguments_in_microk8s_file(std::string text);
// The kubelet-arg of one config file of k3s or RKE2, over that of the earlier ones.
absl::Status merge_k3s_arguments(const std::string& text, std::vector<std::string>& arguments);

}  // namespace berth
