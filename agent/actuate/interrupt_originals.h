#pragma once

// The record of what steering has changed, in state_dir.

#include <absl/status/statusor.h>

#include <string>

#include "base/os/host_root.h"
#include "protos/interrupts.pb.h"

namespace berth {

inline std::string interrupt_originals_path(const std::string& state_dir) {
  return state_dir + "/interrupts";
}

// One with nothing to give back if there is none, or if it is of an earlier boot.
absl::StatusOr<facts::InterruptOriginals> load_interrupt_originals(const std::string& state_dir,
                                                                   const HostRoot& root);
// Removes the file if there is nothing to give back.
absl::Status save_interrupt_originals(const std::string& state_dir,
                                      const facts::InterruptOriginals& originals);

}  // namespace berth
