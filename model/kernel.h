#pragma once

// What the kernel and its drivers say. A container or device that could not be read is absent.

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/device.h"
#include "model/id_set.h"

namespace berth {

using BytesByNode = std::map<int, std::uint64_t>;

// What a container's cpuset has in force.
struct Cgroup {
  std::string path;  // Below the mount.
  std::optional<CpuSet> cpus;
  std::optional<NodeSet> mems;
  bool operator==(const Cgroup&) const = default;
};

struct KernelReading {
  std::map<std::string, Cgroup> cgroups;  // By container id.
  Cgroup kubepods;                        // The parent of all pods. Its path is empty if unknown.
  bool operator==(const KernelReading&) const = default;
};

struct Throttling {
  std::uint64_t periods = 0;
  std::uint64_t throttled_periods = 0;
  double throttled_seconds = 0;
  bool operator==(const Throttling&) const = default;
};

// Time in which some task waited for a CPU.
struct Pressure {
  double recent_ratio = 0;  // Over about a minute.
  double total_seconds = 0;
  bool operator==(const Pressure&) const = default;
};

struct Usage {
  BytesByNode anonymous;
  BytesByNode file;
  std::map<std::string, BytesByNode> hugepages;  // By resource name.
  std::optional<Throttling> throttling;
  std::optional<Pressure> pressure;
  bool operator==(const Usage&) const = default;
};

struct UsageReading {
  std::map<std::string, Usage> containers;  // By container id.
  bool operator==(const UsageReading&) const = default;
};

// Widths in lanes.
struct PcieLink {
  int width = 0;
  int device_max_width = 0;
  int slot_max_width = 0;
  bool operator==(const PcieLink&) const = default;
};

struct Interrupt {
  int number = 0;
  std::string pci_address;
  CpuSet cpus;
  bool operator==(const Interrupt&) const = default;
};

struct PciReading {
  std::map<std::string, PcieLink> links;  // Of assigned devices, by PCI address.
  std::vector<Interrupt> interrupts;      // Those aimed at an exclusive CPU.
  bool operator==(const PciReading&) const = default;
};

struct GpuProcess {
  std::string pci_address;
  int pid = 0;
  std::string container_id;  // Empty outside containers.
  bool operator==(const GpuProcess&) const = default;
};

// A device that a container could be given: a GPU, or any other DRM card.
struct Card {
  Device device;
  std::string driver;
  std::vector<std::string> paths;  // Its nodes under /dev. NVIDIA's toolkit knows NVIDIA's own.
  bool operator==(const Card&) const = default;
};

// By a device's name in the CDI specs: the kinds under which they define it.
using CdiKinds = std::map<std::string, std::set<std::string>>;

struct GpuReading {
  std::vector<Device> gpus;  // Only what this source knows of each.
  std::vector<GpuProcess> processes;
  // These two are not in a snapshot. The specs are read only for the device plugin.
  std::vector<Card> cards;
  std::optional<CdiKinds> cdi_kinds;
  bool operator==(const GpuReading&) const = default;
};

}  // namespace berth
