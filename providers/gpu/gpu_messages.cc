#include "providers/gpu/gpu_messages.h"

#include "protos/gpu_details.h"

namespace berth {

facts::Gpus to_message(const GpuReading& reading) {
  facts::Gpus message;
  for (const Device& device : reading.gpus) {
    facts::Gpus::Gpu& gpu = *message.add_gpus();
    gpu.set_pci_address(device.pci_address);
    gpu.set_vendor_id(device.vendor_id);
    gpu.set_product_id(device.product_id);
    gpu.set_product(device.product);
    gpu.set_numa_nodes(device.nodes.str());
    gpu.mutable_names()->Add(device.names.begin(), device.names.end());
    *gpu.mutable_details() = to_message(device.gpu);
  }
  for (const GpuProcess& process : reading.processes) {
    facts::Gpus::Process& entry = *message.add_processes();
    entry.set_pci_address(process.pci_address);
    entry.set_pid(process.pid);
    entry.set_container_id(process.container_id);
  }
  return message;
}

GpuReading to_reading(const facts::Gpus& message) {
  GpuReading reading;
  for (const facts::Gpus::Gpu& gpu : message.gpus()) {
    reading.gpus.push_back({.pci_address = gpu.pci_address(),
                            .kind = DeviceKind::kGpu,
                            .vendor_id = gpu.vendor_id(),
                            .product_id = gpu.product_id(),
                            .product = gpu.product(),
                            .nodes = NodeSet::parse(gpu.numa_nodes()).value_or(NodeSet()),
                            .names = {gpu.names().begin(), gpu.names().end()},
                            .gpu = to_details(gpu.details())});
  }
  for (const facts::Gpus::Process& process : message.processes()) {
    reading.processes.push_back({.pci_address = process.pci_address(),
                                 .pid = process.pid(),
                                 .container_id = process.container_id()});
  }
  return reading;
}

}  // namespace berth
