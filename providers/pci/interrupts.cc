#include "providers/pci/interrupts.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include "base/os/files.h"

namespace berth {

std::vector<int> interrupts_of_device(const HostRoot& root, const std::string& pci_address) {
  const std::string directory = root.path("/sys/bus/pci/devices/" + pci_address);
  std::vector<int> numbers;
  for (const std::string& name : list_directory(directory + "/msi_irqs")) {
    if (const auto number = parse_number<int>(name)) numbers.push_back(*number);
  }
  if (numbers.empty()) {
    if (const int line = read_number<int>(directory + "/irq").value_or(0); line > 0) {
      numbers.push_back(line);
    }
  }
  return numbers;
}

CpuSet cpus_of_interrupt(const HostRoot& root, int number) {
  const std::string directory = root.path(fmt::format("/proc/irq/{}/", number));
  auto cpus = read_id_set<CpuSet>(directory + "effective_affinity_list");
  if (!cpus) cpus = read_id_set<CpuSet>(directory + "smp_affinity_list");
  return cpus.value_or(CpuSet());
}

std::string name_of_interrupt(const HostRoot& root, int number) {
  return excerpt(
      read_attribute(root.path(fmt::format("/sys/kernel/irq/{}/actions", number))).value_or(""));
}

bool is_managed_interrupt(const std::string& folder, int number) {
  const auto file = identify(fmt::format("{}/{}/smp_affinity_list", folder, number));
  return file.ok() && (file->mode & S_IWUSR) == 0;
}

}  // namespace berth
