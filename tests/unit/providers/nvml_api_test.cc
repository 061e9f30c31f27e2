// Compares our declarations with NVIDIA's. Put nvml.h on the include path to run it.

#include "providers/gpu/nvml_api.h"

#include <doctest/doctest.h>

#include <cstddef>
#include <type_traits>

#if __has_include(<nvml.h>)
#define NVML_NO_UNVERSIONED_FUNC_DEFS  // Keeps the older versions of functions declared.
#include <nvml.h>

namespace berth::nvml {
namespace {

// NVIDIA's type for each of ours. Their enumerations are passed as int.
template <typename Theirs>
struct Ours {
  using Type = std::conditional_t<std::is_enum_v<Theirs>, int, Theirs>;
};
template <typename Theirs>
struct Ours<Theirs*> {
  using Type = typename Ours<Theirs>::Type*;
};
template <typename Returned, typename... Parameters>
struct Ours<Returned(Parameters...)> {
  using Type = typename Ours<Returned>::Type(typename Ours<Parameters>::Type...);
};
template <>
struct Ours<nvmlDevice_t> {
  using Type = Handle;
};
template <>
struct Ours<nvmlPciInfo_t> {
  using Type = PciInfo;
};
template <>
struct Ours<nvmlMemory_t> {
  using Type = Memory;
};
template <>
struct Ours<nvmlProcessInfo_v2_t> {
  using Type = ProcessInfo;
};

TEST_CASE("our NVML declarations match nvml.h") {
#define COMPARE(name, ...) \
  CHECK_MESSAGE((std::is_same_v<Ours<decltype(::name)>::Type, Result(__VA_ARGS__)>), #name);
  BERTH_NVML_FUNCTIONS(COMPARE)
  CHECK(sizeof(PciInfo) == sizeof(nvmlPciInfo_t));
  CHECK(offsetof(PciInfo, device_id) == offsetof(nvmlPciInfo_t, pciDeviceId));
  CHECK(offsetof(PciInfo, bus_id) == offsetof(nvmlPciInfo_t, busId));
  CHECK(sizeof(Memory) == sizeof(nvmlMemory_t));
  CHECK(offsetof(Memory, total) == offsetof(nvmlMemory_t, total));
  CHECK(sizeof(ProcessInfo) == sizeof(nvmlProcessInfo_v2_t));
  CHECK(offsetof(ProcessInfo, pid) == offsetof(nvmlProcessInfo_v2_t, pid));
  CHECK(kSuccess == NVML_SUCCESS);
  CHECK(kInsufficientSize == NVML_ERROR_INSUFFICIENT_SIZE);
  CHECK(kFunctionNotFound == NVML_ERROR_FUNCTION_NOT_FOUND);
  CHECK(kNotSupported == NVML_ERROR_NOT_SUPPORTED);
  CHECK(kResetRequired == NVML_ERROR_RESET_REQUIRED);
  CHECK(kGpuIsLost == NVML_ERROR_GPU_IS_LOST);
  CHECK(kUncorrectedErrors == NVML_MEMORY_ERROR_TYPE_UNCORRECTED);
  CHECK(kSinceDriverLoad == NVML_VOLATILE_ECC);
  CHECK(kEnabled == NVML_FEATURE_ENABLED);
  CHECK(kMaxLinks >= NVML_NVLINK_MAX_LINKS);
  CHECK(kTextSize >= NVML_DEVICE_UUID_V2_BUFFER_SIZE);
  CHECK(kTextSize >= NVML_DEVICE_NAME_V2_BUFFER_SIZE);
}

}  // namespace
}  // namespace berth::nvml
#else
TEST_CASE("our NVML declarations match nvml.h" *
          doctest::test_suite("NVML's declarations, which need nvml.h") * doctest::skip()) {
  FAIL("nvml.h is not installed");
}
#endif
