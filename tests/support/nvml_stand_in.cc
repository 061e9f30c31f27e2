// A stand-in for libnvidia-ml: two GPUs at the demo machine's addresses, joined by NVLink, the
// second split by MIG. NVML_STAND_IN picks a fault, and NVML_STAND_IN_PID puts a process on GPU 0.

#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "providers/gpu/nvml_api.h"

using namespace berth::nvml;

struct berth::nvml::Opaque {
  unsigned index;
  bool is_mig;
};

extern "C" {
#define DECLARE(name, ...) Result name(__VA_ARGS__);
BERTH_NVML_FUNCTIONS(DECLARE)
const char* nvmlErrorString(Result /*result*/) { return "Driver Not Loaded"; }
}

namespace {

constexpr Result kNotFound = 6;
constexpr Result kDriverNotLoaded = 9;

std::array<Opaque, 3> handles = {{{0, false}, {1, false}, {1, true}}};

std::string variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): one thread.
  return value != nullptr ? value : "";
}

bool fault(const char* name) { return variable("NVML_STAND_IN") == name; }

Result error_of_lost_gpu() {
  if (fault("lost")) return kGpuIsLost;
  return fault("unreachable") ? kUnknownError : kSuccess;
}

template <typename Value>
Result give(Value* out, Value value) {
  *out = value;
  return kSuccess;
}

Result give_address(unsigned index, PciInfo* pci) {
  std::snprintf(pci->bus_id.data(), pci->bus_id.size(), "00000000:%02X:00.0", 4 + index);
  return give(&pci->device_id, 0x233010deU);
}

}  // namespace

Result nvmlInit_v2() {
  std::puts("a library that talks on standard output");
  std::fflush(stdout);
  while (fault("hang")) ::pause();
  if (fault("crash")) std::abort();
  return fault("no-driver") ? kDriverNotLoaded : kSuccess;
}

Result nvmlShutdown() { return kSuccess; }

Result nvmlDeviceGetCount_v2(unsigned* count) { return give(count, 2U); }

Result nvmlDeviceGetHandleByIndex_v2(unsigned index, Handle* device) {
  return index == 1 && error_of_lost_gpu() != kSuccess ? error_of_lost_gpu()
                                                       : give(device, &handles.at(index));
}

Result nvmlDeviceGetHandleByPciBusId_v2(const char* address, Handle* /*device*/) {
  return std::string(address) == "0000:05:00.0" && error_of_lost_gpu() != kSuccess
             ? error_of_lost_gpu()
             : kNotFound;
}

Result nvmlDeviceGetPciInfo_v3(Handle device, PciInfo* pci) {
  return give_address(device->index, pci);
}

Result nvmlDeviceGetUUID(Handle device, char* text, unsigned size) {
  std::snprintf(text, size, "%s-de300000-0000-4000-8000-%012x", device->is_mig ? "MIG" : "GPU",
                device->index);
  return kSuccess;
}

Result nvmlDeviceGetName(Handle device, char* text, unsigned size) {
  std::snprintf(text, size, "Stand-in GPU%s", device->is_mig ? " MIG 1g.10gb" : "");
  return kSuccess;
}

Result nvmlDeviceGetMinorNumber(Handle device, unsigned* minor) {
  return give(minor, device->index);
}

Result nvmlDeviceGetMemoryInfo(Handle device, Memory* memory) {
  return give(&memory->total, (device->is_mig ? 10ULL : 80ULL) << 30U);
}

Result nvmlDeviceGetTotalEccErrors(Handle device, int /*type*/, int /*counter*/,
                                   unsigned long long* errors) {
  return give(errors, fault("ecc") && device->index == 0 ? 2ULL : 0ULL);
}

Result nvmlDeviceGetMaxMigDeviceCount(Handle device, unsigned* count) {
  return give(count, device->index == 1 ? 7U : 0U);
}

Result nvmlDeviceGetMigDeviceHandleByIndex(Handle /*device*/, unsigned slot, Handle* mig) {
  return slot == 3 ? give(mig, &handles[2]) : kNotFound;
}

Result nvmlDeviceGetNvLinkState(Handle /*device*/, unsigned link, int* state) {
  if (fault("many-links")) return give(state, kEnabled);
  return link < 6 ? give(state, link < 4 ? kEnabled : 0) : kNotSupported;
}

Result nvmlDeviceGetGpuInstanceId(Handle device, unsigned* id) {
  return device->is_mig ? give(id, 9U) : kNotSupported;
}

Result nvmlDeviceGetNvLinkRemotePciInfo_v2(Handle device, unsigned /*link*/, PciInfo* pci) {
  return give_address(1 - device->index, pci);
}

// Lists its process a hundred times, more than fit the caller's first buffer.
Result nvmlDeviceGetComputeRunningProcesses_v2(Handle device, unsigned* count,
                                               ProcessInfo* processes) {
  const std::string pid = variable("NVML_STAND_IN_PID");
  const unsigned room = *count;
  *count = device->index == 0 && !pid.empty() ? 100 : 0;
  if (*count > room) return kInsufficientSize;
  for (unsigned i = 0; i < *count; ++i) processes[i].pid = static_cast<unsigned>(std::stoul(pid));
  return kSuccess;
}

// The two other lists of processes are left out, as an old driver would.
