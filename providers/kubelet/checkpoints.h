#pragma once

// The kubelet's state files. They are internal to it, so unknown keys are ignored and the
// checksum, a hash of Go's own structures, is neither checked nor written.

#include <absl/status/statusor.h>

#include <string>

#include "model/kubelet.h"

namespace berth {

inline constexpr const char* kDeviceCheckpointName = "kubelet_internal_checkpoint";

// The error is DataLoss if the file is not JSON. Any other may come from a newer kubelet's format.
absl::StatusOr<CpuCheckpoint> read_cpu_checkpoint(const std::string& path);
absl::StatusOr<MemoryCheckpoint> read_memory_checkpoint(const std::string& path);
absl::StatusOr<DeviceCheckpoint> read_device_checkpoint(const std::string& path);
// The same from their text. `path` is for messages.
absl::StatusOr<CpuCheckpoint> parse_cpu_checkpoint(const std::string& path,
                                                   const std::string& text);
absl::StatusOr<MemoryCheckpoint> parse_memory_checkpoint(const std::string& path,
                                                         const std::string& text);
absl::StatusOr<DeviceCheckpoint> parse_device_checkpoint(const std::string& path,
                                                         const std::string& text);

// Of the device checkpoint: the ids that each resource's plugin last offered.
using RegisteredDevices = std::map<std::string, std::vector<std::string>>;
absl::StatusOr<RegisteredDevices> read_registered_devices(const std::string& path);

// Updates the state's malformed_files with the result of reading one.
void note_if_malformed(const char* name, const absl::Status& result, KubeletState& state);

std::string to_json(const CpuCheckpoint& checkpoint);
std::string to_json(const MemoryCheckpoint& checkpoint);
std::string to_json(const DeviceCheckpoint& checkpoint);

}  // namespace berth
