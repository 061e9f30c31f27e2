#pragma once

#include <absl/status/statusor.h>

#include <memory>

#include "model/runtime.h"
#include "providers/cgroup/cgroup_tree.h"

namespace berth {

inline constexpr const char* kContainerLogFolder = "/var/log/containers";

// What the link to a container's log says of the container.
struct LogLink {
  PodRef pod;
  RuntimeContainer container;
};

// Nothing if the link's name or its target is not of the kubelet's form.
std::optional<LogLink> parse_log_link(const std::string& name, const std::string& target);

// Lists pods and containers without the runtime's socket. The kubelet makes a link to each
// container's log, whose name has the container's id, and so does the name of its cgroup. No log is
// read.
class LogLinkProvider {
 public:
  explicit LogLinkProvider(HostRoot root) : root_(std::move(root)) {}

  absl::StatusOr<std::shared_ptr<const RuntimeReading>> read();

 private:
  [[nodiscard]] RuntimeReading to_reading() const;

  HostRoot root_;
  std::map<std::string, std::optional<LogLink>> links_;  // By name.
  std::shared_ptr<const RuntimeReading> reading_;
};

}  // namespace berth
