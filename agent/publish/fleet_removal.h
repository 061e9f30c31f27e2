#pragma once

#include <absl/status/status.h>

#include <string>

#include "config/config.h"

namespace berth::publish {

// Has each pod of the DaemonSet NAMESPACE/NAME run `berth uninstall --stay` in place of the agent,
// and waits until all are ready. DEADLINE_EXCEEDED if some are not by then.
absl::Status uninstall_daemon_set(const std::string& name, const Config& config,
                                  Duration hung_after);

}  // namespace berth::publish
