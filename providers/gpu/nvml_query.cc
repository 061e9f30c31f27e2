#include "providers/gpu/nvml_query.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "providers/gpu/nvml_api.h"

namespace berth {
namespace {

using nvml::Handle;
using nvml::kSuccess;
using nvml::Memory;
using nvml::PciInfo;
using nvml::ProcessInfo;
using nvml::Result;

// A function that an older driver may lack.
template <typename Signature>
class Function {
 public:
  Function(void* library, const char* name)
      : address_(reinterpret_cast<Signature*>(::dlsym(library, name))) {}

  template <typename... Arguments>
  Result operator()(Arguments... arguments) const {
    return address_ != nullptr ? address_(arguments...) : nvml::kFunctionNotFound;
  }

 private:
  Signature* address_;
};

struct Library {
  void* handle = nullptr;
#define BERTH_DECLARE(name, ...) Function<Result(__VA_ARGS__)> name{handle, #name};
  BERTH_NVML_FUNCTIONS(BERTH_DECLARE)
#undef BERTH_DECLARE

  [[nodiscard]] absl::Status failure(std::string_view call, Result result) const {
    const auto describe =
        reinterpret_cast<const char* (*)(Result)>(::dlsym(handle, "nvmlErrorString"));
    return absl::UnavailableError(
        fmt::format("{}: {} ({})", call, describe != nullptr ? describe(result) : "error", result));
  }
};

template <typename Getter>
std::string text_of(const Getter& get, Handle device) {
  std::array<char, nvml::kTextSize + 1> text{};
  return get(device, text.data(), nvml::kTextSize) == kSuccess ? printable(text.data()) : "";
}

std::string address_of(const PciInfo& pci) {
  const std::string_view text(pci.bus_id.data(), pci.bus_id.size());
  return normalise_pci_address(text.substr(0, text.find('\0'))).value_or("");
}

std::optional<std::uint64_t> memory_of(const Library& api, Handle device) {
  Memory memory{};
  if (api.nvmlDeviceGetMemoryInfo(device, &memory) != kSuccess) return std::nullopt;
  return memory.total;
}

GpuDetails lost() { return {.health = Health::kUnhealthy, .health_reason = "fallen off the bus"}; }

GpuDetails health_of(const Library& api, Handle device) {
  unsigned long long errors = 0;
  const Result result = api.nvmlDeviceGetTotalEccErrors(device, nvml::kUncorrectedErrors,
                                                        nvml::kSinceDriverLoad, &errors);
  if (result == nvml::kGpuIsLost) return lost();
  if (result == nvml::kResetRequired)
    return {.health = Health::kUnhealthy, .health_reason = "needs a reset"};
  if (result != kSuccess && result != nvml::kNotSupported) return {};
  if (errors == 0) return {.health = Health::kHealthy};
  return {.health = Health::kUnhealthy,
          .health_reason = count_of(errors, "uncorrectable memory error")};
}

std::vector<MigDevice> mig_devices_of(const Library& api, Handle device) {
  std::vector<MigDevice> found;
  unsigned slots = 0;
  if (api.nvmlDeviceGetMaxMigDeviceCount(device, &slots) != kSuccess) return found;
  for (unsigned slot = 0; slot < slots; ++slot) {
    Handle mig = nullptr;
    if (api.nvmlDeviceGetMigDeviceHandleByIndex(device, slot, &mig) != kSuccess) continue;
    found.push_back({.uuid = text_of(api.nvmlDeviceGetUUID, mig),
                     .product = text_of(api.nvmlDeviceGetName, mig),
                     .memory_bytes = memory_of(api, mig)});
    if (unsigned id = 0; api.nvmlDeviceGetGpuInstanceId(mig, &id) == kSuccess)
      found.back().gpu_instance = static_cast<int>(id);
  }
  return found;
}

std::vector<NvLink> nvlinks_of(const Library& api, Handle device) {
  std::map<std::string, int> by_peer;
  for (unsigned link = 0; link < nvml::kMaxLinks; ++link) {
    int state = 0;
    if (api.nvmlDeviceGetNvLinkState(device, link, &state) != kSuccess || state != nvml::kEnabled) {
      continue;
    }
    PciInfo peer{};
    const bool named = api.nvmlDeviceGetNvLinkRemotePciInfo_v2(device, link, &peer) == kSuccess;
    ++by_peer[named ? address_of(peer) : ""];
  }
  std::vector<NvLink> links;
  links.reserve(by_peer.size());
  for (const auto& [peer, count] : by_peer) links.push_back({.peer = peer, .links = count});
  return links;
}

std::set<int> pids_on(const Library& api, Handle device) {
  std::set<int> pids;
  for (const auto& list :
       {api.nvmlDeviceGetComputeRunningProcesses_v2, api.nvmlDeviceGetGraphicsRunningProcesses_v2,
        api.nvmlDeviceGetMPSComputeRunningProcesses_v2}) {
    std::vector<ProcessInfo> processes;
    unsigned count = 0;
    Result result = nvml::kInsufficientSize;
    // More may start between learning the count and asking again.
    for (int tries = 0; tries < 3 && result == nvml::kInsufficientSize; ++tries) {
      count += 32;
      processes.resize(count);
      result = list(device, &count, processes.data());
    }
    processes.resize(result == kSuccess ? std::min<std::size_t>(count, processes.size()) : 0);
    for (const ProcessInfo& process : processes) pids.insert(static_cast<int>(process.pid));
  }
  return pids;
}

void add_gpu(const Library& api, unsigned index, GpuReading& reading) {
  Handle device = nullptr;
  PciInfo pci{};
  if (api.nvmlDeviceGetHandleByIndex_v2(index, &device) != kSuccess ||
      api.nvmlDeviceGetPciInfo_v3(device, &pci) != kSuccess || address_of(pci).empty()) {
    return;
  }
  Device gpu{.pci_address = address_of(pci),
             .kind = DeviceKind::kGpu,
             .vendor_id = kVendorNvidia,
             .product_id = static_cast<int>(pci.device_id >> 16U),
             .product = text_of(api.nvmlDeviceGetName, device),
             .gpu = health_of(api, device)};
  gpu.gpu.uuid = text_of(api.nvmlDeviceGetUUID, device);
  gpu.gpu.index = static_cast<int>(index);
  gpu.gpu.memory_bytes = memory_of(api, device);
  gpu.gpu.mig_devices = mig_devices_of(api, device);
  gpu.gpu.nvlinks = nvlinks_of(api, device);
  if (unsigned minor = 0; api.nvmlDeviceGetMinorNumber(device, &minor) == kSuccess) {
    gpu.names.push_back(fmt::format("nvidia{}", minor));
  }
  for (const int pid : pids_on(api, device)) {
    reading.processes.push_back({.pci_address = gpu.pci_address, .pid = pid});
  }
  reading.gpus.push_back(std::move(gpu));
}

absl::StatusOr<GpuReading> query(const Library& api, const std::vector<std::string>& expected) {
  unsigned count = 0;
  if (const Result result = api.nvmlDeviceGetCount_v2(&count); result != kSuccess) {
    return api.failure("nvmlDeviceGetCount", result);
  }
  GpuReading reading;
  for (unsigned index = 0; index < count; ++index) add_gpu(api, index, reading);
  // A lost GPU gives no handle, and so cannot say where it was.
  for (const std::string& address : expected) {
    if (std::ranges::count(reading.gpus, address, &Device::pci_address) > 0) continue;
    Handle device = nullptr;
    const Result result = api.nvmlDeviceGetHandleByPciBusId_v2(address.c_str(), &device);
    // The documented error is kGpuIsLost, but drivers often give the other.
    if (result != nvml::kGpuIsLost && result != nvml::kUnknownError) continue;
    GpuDetails details = lost();
    if (result == nvml::kUnknownError)
      details.health_reason += ", or NVML cannot reach it (error 999)";
    reading.gpus.push_back({.pci_address = address,
                            .kind = DeviceKind::kGpu,
                            .vendor_id = kVendorNvidia,
                            .gpu = std::move(details)});
  }
  return reading;
}

}  // namespace

absl::StatusOr<GpuReading> query_nvml(const std::vector<std::string>& libraries,
                                      const std::vector<std::string>& expected) {
  std::string reason;
  for (const std::string& path : libraries) {
    void* const handle = ::dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (handle == nullptr) {
      if (reason.empty()) reason = ::dlerror();  // NOLINT(concurrency-mt-unsafe): one thread here.
      continue;
    }
    const Library api{.handle = handle};
    if (const Result result = api.nvmlInit_v2(); result != kSuccess) {
      return api.failure("nvmlInit", result);
    }
    auto reading = query(api, expected);
    api.nvmlShutdown();
    return reading;
  }
  return absl::NotFoundError("cannot load NVML: " + reason);
}

}  // namespace berth
