#include "demo/machine.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace berth::demo {
namespace {

// Each node is a PCI domain. Below its switch, the NIC's bus comes first, then one for each GPU.
constexpr int kSwitchBus = 2;
constexpr int kNicBus = 3;

std::string address(int domain, int bus, int function) {
  return fmt::format("{:04x}:{:02x}:{:02x}.{}", domain, bus, function / 8, function % 8);
}

template <typename Set>
std::string mask(const Set& ids) {
  std::vector<std::uint32_t> words(1);
  for (const int id : ids) {
    words.resize(std::max(words.size(), static_cast<std::size_t>(id / 32) + 1));
    words[static_cast<std::size_t>(id / 32)] |= 1U << (id % 32);
  }
  std::ranges::reverse(words);
  return fmt::format("{:#010x}", fmt::join(words, ","));
}

std::string object(std::string_view type, const std::string& attributes,
                   const std::string& children) {
  return fmt::format("<object type=\"{}\" {}>\n{}</object>\n", type, attributes, children);
}

std::string placed(int index, const CpuSet& cpus, const NodeSet& nodes) {
  return fmt::format(
      R"(os_index="{0}" cpuset="{1}" complete_cpuset="{1}" nodeset="{2}" complete_nodeset="{2}")",
      index, mask(cpus), mask(nodes));
}

std::string pci(const std::string& where, std::string_view class_and_ids) {
  return fmt::format(R"(pci_busid="{}" pci_type="{} [0000:0000] 00")", where, class_and_ids);
}

std::string bridge(int domain, int first_bus, int last_bus, const std::string& where,
                   const std::string& children) {
  const std::string buses =
      fmt::format(R"(bridge_pci="{:04x}:[{:02x}-{:02x}]")", domain, first_bus, last_bus);
  return object("Bridge",
                where.empty() ? R"(bridge_type="0-1" )" + buses
                              : fmt::format(R"(bridge_type="1-1" {} {})", buses,
                                            pci(where, "0604 [1000:c030]")),
                children);
}

std::string pcie_tree(const Machine& machine, int node) {
  const auto os_device = [](int type, const std::string& name) {
    return object("OSDev", fmt::format(R"(name="{}" osdev_type="{}")", name, type), "");
  };
  std::string functions =
      object("PCIDev", pci(address(node, kNicBus, 0), "0200 [15b3:1021]"),
             os_device(2, fmt::format("eth{}", node)) + os_device(3, fmt::format("mlx5_{}", node)));
  for (int vf = node * machine.vfs_per_node; vf < (node + 1) * machine.vfs_per_node; ++vf) {
    functions += object("PCIDev", pci(machine.vf_address(vf), "0200 [15b3:101e]"),
                        os_device(3, fmt::format("mlx5_{}", machine.nodes() + vf)));
  }
  std::string ports = bridge(node, kNicBus, kNicBus, address(node, kSwitchBus, 0), functions);
  for (int slot = 1; slot <= machine.gpus_per_node; ++slot) {
    const int gpu = (node * machine.gpus_per_node) + slot - 1;
    ports += bridge(node, kNicBus + slot, kNicBus + slot, machine.gpu_port(gpu),
                    object("PCIDev", pci(machine.gpu_address(gpu), "0302 [10de:2330]"), ""));
  }
  const int last = kNicBus + machine.gpus_per_node;
  return bridge(node, 0, last, "",
                bridge(node, 1, last, address(node, 0, 8),
                       bridge(node, kSwitchBus, last, address(node, 1, 0), ports)));
}

std::string numa_node(const Machine& machine, int node) {
  const CpuSet cpus = machine.cores(node, 0, machine.cores_per_node);
  std::string children = object(
      "NUMANode",
      fmt::format(R"({} local_memory="{}")", placed(node, cpus, {node}), Machine::kNodeMemory), "");
  for (int core = 0; core < machine.cores_per_node; ++core) {
    const CpuSet siblings = machine.cores(node, core, 1);
    std::string threads;
    for (const int cpu : siblings) threads += object("PU", placed(cpu, {cpu}, {node}), "");
    children += object("Core", placed(siblings.first(), siblings, {node}), threads);
  }
  return object("L3Cache",
                placed(node, cpus, {node}) + R"( cache_size="33554432" depth="3" cache_type="0")",
                children + pcie_tree(machine, node));
}

}  // namespace

CpuSet Machine::cores(int node, int first, int count) const {
  const int low = (node * cores_per_node) + first;
  const int offset = nodes() * cores_per_node;
  return CpuSet::range(low, low + count - 1) |
         CpuSet::range(offset + low, offset + low + count - 1);
}

CpuSet Machine::all_cpus() const { return cores(0, 0, nodes() * cores_per_node); }

std::string Machine::gpu_address(int gpu) const {
  return address(gpu / gpus_per_node, kNicBus + 1 + (gpu % gpus_per_node), 0);
}

std::string Machine::gpu_port(int gpu) const {
  return address(gpu / gpus_per_node, kSwitchBus, 8 * (1 + (gpu % gpus_per_node)));
}

std::string Machine::gpu_uuid(int gpu) {
  return fmt::format("GPU-de300000-0000-4000-8000-{:012x}", gpu);
}

std::string Machine::vf_address(int vf) const {
  return address(vf / vfs_per_node, kNicBus, 1 + (vf % vfs_per_node));
}

std::string Machine::hwloc_xml() const {
  std::string children = "<info name=\"HostName\" value=\"demo\"/>\n";
  for (int socket = 0; socket < sockets; ++socket) {
    const int first = socket * nodes_per_socket;
    const NodeSet ids = NodeSet::range(first, first + nodes_per_socket - 1);
    std::string inside;
    for (const int node : ids) inside += numa_node(*this, node);
    children += object(
        "Package", placed(socket, cores(first, 0, nodes_per_socket * cores_per_node), ids), inside);
  }
  const NodeSet all_nodes = NodeSet::range(0, nodes() - 1);
  const std::string allowed = fmt::format(R"( allowed_cpuset="{}" allowed_nodeset="{}")",
                                          mask(all_cpus()), mask(all_nodes));
  return "<topology version=\"2.0\">\n" +
         object("Machine", placed(0, all_cpus(), all_nodes) + allowed, children) + "</topology>\n";
}

std::string Machine::idle_proc_stat() const {
  std::string text;
  for (const int cpu : all_cpus()) text += fmt::format("cpu{} 0 0 0 0 0 0 0 0 0 0\n", cpu);
  return text + "intr 0 0\n";
}

std::map<std::string, std::string> Machine::driver_files() const {
  std::map<std::string, std::string> files;
  std::string& cdi_spec = files["/var/run/cdi/nvidia.yaml"] = "kind: nvidia.com/gpu\ndevices:\n";
  for (int gpu = 0; gpu < gpus(); ++gpu) {
    cdi_spec += fmt::format("  - name: {}\n", gpu_uuid(gpu));
    const std::string address = gpu_address(gpu);
    files["/proc/driver/nvidia/gpus/" + address + "/information"] = fmt::format(
        "Model: \t\t Simulated GPU\nGPU UUID: \t {}\nDevice Minor: \t {}\n", gpu_uuid(gpu), gpu);
    for (const std::string& file : {address + "/current_link_width", address + "/max_link_width",
                                    gpu_port(gpu) + "/max_link_width"}) {
      files["/sys/bus/pci/devices/" + file] = "16\n";
    }
  }
  // Four interrupts for each virtual function, all on the reserved CPU.
  for (int irq = 0; irq < 4 * vfs(); ++irq) {
    files[fmt::format("/sys/bus/pci/devices/{}/msi_irqs/{}", vf_address(irq / 4), 100 + irq)] =
        "msix\n";
    files[fmt::format("/proc/irq/{}/effective_affinity_list", 100 + irq)] = "0\n";
  }
  return files;
}

}  // namespace berth::demo
