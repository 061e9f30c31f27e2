#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/os/host_root.h"

namespace berth {

struct KubeletCommandLine {
  // By name without dashes. A flag given twice has its values in order.
  std::multimap<std::string, std::string> flags;
  std::string working_directory;

  [[nodiscard]] std::optional<std::string> last(const std::string& name) const;
  // The flag's value as an absolute path on the host.
  [[nodiscard]] std::optional<std::string> path(const std::string& name) const;
};

// Nothing if no kubelet process shows in the host's /proc.
std::optional<KubeletCommandLine> find_kubelet_command_line(const HostRoot& root);

}  // namespace berth
