#include <fmt/format.h>

#include "agent/reconcile/checks/check.h"
#include "model/device_keys.h"

namespace berth {
namespace {

using Devices = std::vector<const Device*>;

struct Pair {
  PcieDistance distance;
  const Device* gpu;
  const Device* nic;
};

bool is_rdma_nic(const Device* device) {
  return device != nullptr && device->kind == DeviceKind::kNic && device->rdma;
}

std::optional<Pair> closest(const Topology& topology, const Devices& gpus, const Devices& nics) {
  std::optional<Pair> best;
  for (const Device* gpu : gpus) {
    for (const Device* nic : nics) {
      const auto distance = topology.distance(*gpu, *nic);
      if (distance && (!best || *distance < best->distance)) best = Pair{*distance, gpu, nic};
    }
  }
  return best;
}

Devices free_nics(const NodeView& view) {
  const DeviceKeys held = held_devices(view);
  Devices nics;
  for (const auto* offers : {&view.allocatable_devices, &view.dra_devices}) {
    for (const DeviceRef& device : *offers) {
      const Device* hardware = view.hardware_of(device);
      if (is_rdma_nic(hardware) && !held.contains(device.key())) nics.push_back(hardware);
    }
  }
  return nics;
}

// Returns an allocated GPU and NIC pair, and a closer pair that was possible. With enough NICs,
// each GPU should have one near it; with fewer, each NIC should be near some GPU.
std::optional<std::pair<Pair, Pair>> improvement(const Topology& topology, const Devices& gpus,
                                                 const Devices& nics, const Devices& free) {
  const bool by_gpu = nics.size() >= gpus.size();
  for (const Device* one : by_gpu ? gpus : nics) {
    const Devices these_gpus = by_gpu ? Devices{one} : gpus;
    const auto held = closest(topology, these_gpus, by_gpu ? nics : Devices{one});
    const auto better = closest(topology, these_gpus, free);
    if (held && better && better->distance < held->distance) return std::pair(*held, *better);
  }
  return std::nullopt;
}

}  // namespace

Findings find_gpu_nic_distant(const CheckInput& input) {
  const NodeView& view = input.view;
  const Devices free = free_nics(view);
  Findings found;
  for_each_container(view, [&](const PodView& pod, const ContainerView& container) {
    Devices gpus;
    Devices nics;
    bool has_claimed_nic = false;
    for (const DeviceRef& device : container.devices) {
      const Device* hardware = device.is_uncertain ? nullptr : view.hardware_of(device);
      has_claimed_nic = has_claimed_nic || (device.from_dra && is_rdma_nic(hardware));
      if (is_rdma_nic(hardware)) nics.push_back(hardware);
      if (hardware != nullptr && hardware->kind == DeviceKind::kGpu) gpus.push_back(hardware);
    }
    if (gpus.empty() || nics.empty()) return;
    const auto pairs = improvement(*view.topology, gpus, nics, free);
    if (!pairs) return;
    const auto& [held, better] = *pairs;
    found.push_back(
        {.subject = ref_of(pod, &container),
         .message = fmt::format(
             "Its GPU and RDMA NIC talk {} ({}), while the free NIC {} would reach GPU {} {}.",
             name_of(held.distance), describe_pcie_path(*held.gpu, *held.nic),
             better.nic->pci_address, better.gpu->pci_address, name_of(better.distance)),
         .remedy =
             has_claimed_nic
                 ? "Claim the GPU and the NIC together, with a matchAttribute constraint on "
                   "resource.kubernetes.io/pcieRoot."
                 : "The kubelet knows nothing of PCIe. Offer the NICs of each switch as a resource "
                   "of their own, or request all of them and let the application choose."});
  });
  return found;
}

}  // namespace berth
