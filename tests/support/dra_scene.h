#pragma once

#include <fmt/format.h>

#include <algorithm>

#include "tests/support/scene.h"

namespace berth::test {

inline constexpr const char* kNvidiaDriver = "gpu.nvidia.com";

// A scene in which no plugin offers a device. The GPU of node n has the minor 3 - n.
struct DraScene : Scene {
  DraScene() {
    kubelet.allocatable->holdings.devices.clear();
    for (int node = 0; node < kMachine.nodes(); ++node)
      drivers.gpus.push_back({.pci_address = kMachine.gpu_address(node),
                              .vendor_id = kVendorNvidia,
                              .names = {fmt::format("nvidia{}", 3 - node)}});
  }

  static std::string dashed(std::string address) {
    std::ranges::replace_if(address, [](char c) { return c == ':' || c == '.'; }, '-');
    return address;
  }
  static ClaimedDevice claimed(const std::string& driver, const std::string& device,
                               const std::string& claim = "c") {
    return {.claim = claim,
            .driver = driver,
            .pool = "p",
            .device = device,
            .cdi_names = {"example.com/claim=" + device}};
  }
  static ClaimedDevice claimed_gpu(int node, const std::string& claim = "c") {
    return claimed(kNvidiaDriver, fmt::format("gpu-{}", 3 - node), claim);
  }

  DraState& files() { return kubelet.state.dra; }
  // Switches the API source on, with a ResourceSlice of all the GPUs.
  void publish_gpus() {
    api = ApiReading{.published_devices = std::vector<PublishedDevice>()};
    for (int minor = 0; minor < kMachine.nodes(); ++minor)
      api->published_devices->push_back({.driver = kNvidiaDriver,
                                         .pool = "p",
                                         .name = fmt::format("gpu-{}", minor),
                                         .attributes = {{"type", "gpu"}}});
  }
  void tell_api(const std::string& name, const PodClaim& claim) {
    api->pods.push_back({.spec = {.ref = runtime_pod(name).ref, .containers = {{.name = "main"}}},
                         .claims = {claim}});
  }
  // The NUMA nodes of each of the container's devices: "0 2? -", where ? is uncertain and -
  // unknown.
  [[nodiscard]] std::string nodes_held(const std::string& name, int container = 0) const {
    std::string text;
    for (const DeviceRef& device :
         find_listed(view(), "ns", name)->containers.at(container).devices)
      text += fmt::format("{}{}{}", text.empty() ? "" : " ",
                          device.nodes.empty() ? "-" : device.nodes.str(),
                          device.is_uncertain ? "?" : "");
    return text;
  }
};

}  // namespace berth::test
