#pragma once

// The part of NVML's C interface that Berth calls. The library is loaded at run time, so its header
// is not needed to build; a test compares these declarations with it where it is installed.

#include <array>

namespace berth::nvml {

using Result = int;
inline constexpr Result kSuccess = 0;
inline constexpr Result kNotSupported = 3;
inline constexpr Result kInsufficientSize = 7;
inline constexpr Result kFunctionNotFound = 13;
inline constexpr Result kGpuIsLost = 15;
inline constexpr Result kResetRequired = 16;
inline constexpr Result kUnknownError = 999;

inline constexpr int kUncorrectedErrors = 1;
inline constexpr int kSinceDriverLoad = 0;
inline constexpr int kEnabled = 1;
inline constexpr unsigned kMaxLinks = 36;
inline constexpr unsigned kTextSize = 96;  // For a name or a UUID.

using Handle = struct Opaque*;

struct PciInfo {
  std::array<char, 16> legacy_bus_id;
  unsigned domain;
  unsigned bus;
  unsigned device;
  unsigned device_id;  // The product in the high half, the vendor in the low.
  unsigned subsystem_id;
  std::array<char, 32> bus_id;
};

struct Memory {
  unsigned long long total;
  unsigned long long free;
  unsigned long long used;
};

struct ProcessInfo {
  unsigned pid;
  unsigned long long used_memory;
  unsigned gpu_instance;
  unsigned compute_instance;
};

// Calls X(symbol, parameter types...) for each function that returns a Result.
#define BERTH_NVML_FUNCTIONS(X)                                                \
  X(nvmlInit_v2, void)                                                         \
  X(nvmlShutdown, void)                                                        \
  X(nvmlDeviceGetCount_v2, unsigned*)                                          \
  X(nvmlDeviceGetHandleByIndex_v2, unsigned, Handle*)                          \
  X(nvmlDeviceGetHandleByPciBusId_v2, const char*, Handle*)                    \
  X(nvmlDeviceGetPciInfo_v3, Handle, PciInfo*)                                 \
  X(nvmlDeviceGetUUID, Handle, char*, unsigned)                                \
  X(nvmlDeviceGetName, Handle, char*, unsigned)                                \
  X(nvmlDeviceGetMinorNumber, Handle, unsigned*)                               \
  X(nvmlDeviceGetMemoryInfo, Handle, Memory*)                                  \
  X(nvmlDeviceGetTotalEccErrors, Handle, int, int, unsigned long long*)        \
  X(nvmlDeviceGetMaxMigDeviceCount, Handle, unsigned*)                         \
  X(nvmlDeviceGetMigDeviceHandleByIndex, Handle, unsigned, Handle*)            \
  X(nvmlDeviceGetGpuInstanceId, Handle, unsigned*)                             \
  X(nvmlDeviceGetNvLinkState, Handle, unsigned, int*)                          \
  X(nvmlDeviceGetNvLinkRemotePciInfo_v2, Handle, unsigned, PciInfo*)           \
  X(nvmlDeviceGetComputeRunningProcesses_v2, Handle, unsigned*, ProcessInfo*)  \
  X(nvmlDeviceGetGraphicsRunningProcesses_v2, Handle, unsigned*, ProcessInfo*) \
  X(nvmlDeviceGetMPSComputeRunningProcesses_v2, Handle, unsigned*, ProcessInfo*)

}  // namespace berth::nvml
