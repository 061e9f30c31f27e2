#include "providers/gpu/drivers.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/os/files.h"

namespace berth {
namespace {

// The value in a line such as "Device Minor: \t 3".
std::string field(std::string_view text, std::string_view name) {
  for (const std::string_view line : split(text, '\n')) {
    if (line.starts_with(name)) return printable(trim(line.substr(name.size())));
  }
  return {};
}

void mark_unhealthy(Device& gpu, std::string reason) {
  gpu.gpu.health = Health::kUnhealthy;
  gpu.gpu.health_reason = std::move(reason);
}

bool is_suspended(const std::string& directory) {
  return read_attribute(directory + "/power/runtime_status") == "suspended";
}

Device read_pci_function(const std::string& address, const std::string& directory) {
  Device gpu{.pci_address = address,
             .kind = DeviceKind::kGpu,
             .vendor_id = read_number<int>(directory + "/vendor", 16).value_or(0),
             .product_id = read_number<int>(directory + "/device", 16).value_or(0),
             .gpu = {.health = is_directory(directory) ? Health::kHealthy : Health::kUnknown}};
  if (const int node = read_number<int>(directory + "/numa_node").value_or(-1); is_valid_id(node)) {
    gpu.nodes.insert(node);
  }
  const std::string errors = read_attribute(directory + "/aer_dev_fatal").value_or("");
  if (const auto fatal = parse_number<std::size_t>(field(errors, "TOTAL_ERR_FATAL")); fatal > 0U) {
    mark_unhealthy(gpu, count_of(fatal.value_or(0), "fatal PCIe error"));
  }
  // Every register of a device that has gone reads as all ones, which makes this width. Reading it
  // would wake a device that sleeps.
  constexpr int kWidthOfAllOnes = 63;
  if (!is_suspended(directory) &&
      read_number<int>(directory + "/current_link_width") == kWidthOfAllOnes)
    mark_unhealthy(gpu, "fallen off the bus");
  return gpu;
}

void read_amd(const std::string& directory, Device& gpu) {
  gpu.product = printable(read_attribute(directory + "/product_name").value_or(""));
  gpu.gpu.uuid = printable(read_attribute(directory + "/unique_id").value_or(""));
  gpu.gpu.memory_bytes = read_number<std::uint64_t>(directory + "/mem_info_vram_total");
  // KFD's files tell the links, but only to a reader whose cgroup allows the GPU.
  if (const auto hive = read_number<std::uint64_t>(directory + "/xgmi_hive_info/xgmi_hive_id");
      hive > 0U)
    gpu.gpu.xgmi_hive = std::to_string(hive.value_or(0));
  if (is_suspended(directory)) return;
  // SPX is the whole GPU as one partition.
  if (const std::string mode =
          read_attribute(directory + "/current_compute_partition").value_or("");
      mode.ends_with("PX") && mode != "SPX")
    gpu.gpu.split_by = excerpt(mode);
  const std::string errors = read_attribute(directory + "/ras/umc_err_count").value_or("");
  if (const auto count = parse_number<std::size_t>(field(errors, "ue:")); count > 0U) {
    mark_unhealthy(gpu, count_of(count.value_or(0), "uncorrectable memory error"));
  }
}

// Some builds of i915 give the card's memory, and early ones of xe that of each tile. Today's xe
// tells it only through an ioctl, which would open the GPU, so there it stays unknown.
void read_intel(const std::string& card, Device& gpu) {
  gpu.gpu.memory_bytes = read_number<std::uint64_t>(card + "/lmem_total_bytes");
  for (int tile = 0;; ++tile) {
    const std::string text =
        read_attribute(fmt::format("{}/device/tile{}/physical_vram_size_bytes", card, tile))
            .value_or("");
    const auto bytes = parse_number<std::uint64_t>(text, text.starts_with("0x") ? 16 : 10);
    if (!bytes) return;
    gpu.gpu.memory_bytes = gpu.gpu.memory_bytes.value_or(0) + *bytes;
  }
}

// The folder mig is there for every GPU, and has one named gi<n> for each instance.
bool has_mig_instances(const HostRoot& root, int minor) {
  return std::ranges::any_of(
      list_directory(root.path(fmt::format("/proc/driver/nvidia/capabilities/gpu{}/mig", minor))),
      [](const std::string& name) { return name.starts_with("gi"); });
}

std::vector<std::string> nodes_of_card(const HostRoot& root, const std::string& name,
                                       const Card& card) {
  std::vector<std::string> paths = {"/dev/dri/" + name};
  for (const std::string& sibling :
       list_directory(root.path("/sys/class/drm/" + name + "/device/drm"))) {
    if (sibling.starts_with("renderD")) paths.push_back("/dev/dri/" + sibling);
  }
  if (card.device.vendor_id == kVendorAmd &&
      (exists(root.path("/sys/class/kfd/kfd")) || exists(root.path("/dev/kfd"))))
    paths.emplace_back("/dev/kfd");
  return paths;
}

void read_drm_cards(const HostRoot& root, std::map<std::string, Card>& cards) {
  const std::string drm = root.path("/sys/class/drm/");
  for (const std::string& name : list_directory(drm)) {
    // Not connectors, such as card0-HDMI-A-1.
    if (!name.starts_with("card") || !parse_number<int>(name.substr(4))) continue;
    const std::string directory = drm + name + "/device";
    auto address = normalise_pci_address(base_name(read_link(directory)));
    if (!address) {
      address = normalise_pci_address(
          field(read_attribute(directory + "/uevent").value_or(""), "PCI_SLOT_NAME="));
    }
    if (!address) continue;
    Card& card = cards[*address] = {.device = read_pci_function(*address, directory),
                                    .driver = base_name(read_link(directory + "/driver"))};
    card.paths = nodes_of_card(root, name, card);
    Device& gpu = card.device;
    const int pci_class = read_number<int>(directory + "/class", 16).value_or(0x030000) / 0x100;
    gpu.kind = classify_device(pci_class, gpu.vendor_id, gpu.product_id, false);
    gpu.names = {name};
    if (gpu.vendor_id == kVendorAmd) read_amd(directory, gpu);
    if (gpu.vendor_id == kVendorIntel) read_intel(drm + name, gpu);
    // A card that went while it was being read would pass for another, with no driver or name.
    if (!exists(directory)) cards.erase(*address);
  }
}

void read_nvidia(const HostRoot& root, std::map<std::string, Card>& cards) {
  const std::string folder = root.path("/proc/driver/nvidia/gpus/");
  for (const std::string& name : list_directory(folder)) {
    const auto address = normalise_pci_address(name);
    if (!address) continue;
    Card& card = cards[*address];
    if (card.paths.empty())
      card.device = read_pci_function(*address, root.path("/sys/bus/pci/devices/" + *address));
    card.driver = "nvidia";
    Device& gpu = card.device;
    gpu.vendor_id = kVendorNvidia;
    const std::string text = read_attribute(folder + name + "/information").value_or("");
    // Until a GPU is first opened, the driver may write "Unknown" and question marks.
    if (const std::string model = field(text, "Model:"); model != "Unknown") gpu.product = model;
    if (const std::string uuid = field(text, "GPU UUID:"); uuid.find('?') == std::string::npos) {
      gpu.gpu.uuid = uuid;
    }
    if (const auto minor = parse_number<int>(field(text, "Device Minor:"))) {
      gpu.names.push_back(fmt::format("nvidia{}", *minor));
      if (has_mig_instances(root, *minor)) gpu.gpu.split_by = "MIG";
    }
    if (field(text, "GPU Excluded:") == "Yes") mark_unhealthy(gpu, "excluded by the driver");
    if (gpu.gpu.uuid.empty() && gpu.gpu.health == Health::kHealthy)
      gpu.gpu.health = Health::kUnknown;
  }
}

}  // namespace

absl::StatusOr<GpuReading> read_gpu_drivers(const HostRoot& root) {
  if (!is_directory(root.path("/sys")) && !is_directory(root.path("/proc"))) {
    return absl::NotFoundError(root.path("/") + ": has neither sys nor proc");
  }
  std::map<std::string, Card> cards;
  read_drm_cards(root, cards);
  read_nvidia(root, cards);
  GpuReading reading;
  for (auto& [address, card] : cards) {
    if (card.device.kind == DeviceKind::kGpu) reading.gpus.push_back(card.device);
    reading.cards.push_back(std::move(card));
  }
  return reading;
}

}  // namespace berth
