#pragma once

#include <string>
#include <string_view>

namespace berth {

// Where the host's file system is mounted: "/" on the host, "/host" or so in a pod.
class HostRoot {
 public:
  explicit HostRoot(std::string_view directory);

  // For /sys and /proc, whose links are relative. `host_path` starts with a slash.
  [[nodiscard]] std::string path(std::string_view host_path) const;
  // Follows links as the host would, so that an absolute one does not leave the root.
  [[nodiscard]] std::string resolve(std::string_view host_path) const;

 private:
  std::string prefix_;  // No trailing slash, so empty for "/".
};

}  // namespace berth
