#pragma once

#include <string>
#include <vector>

#include "base/os/host_root.h"
#include "model/id_set.h"

namespace berth {

std::vector<int> interrupts_of_device(const HostRoot& root, const std::string& pci_address);
// Where it is delivered, or else where it may be.
CpuSet cpus_of_interrupt(const HostRoot& root, int number);
// Its handlers' names. Empty if it has none, as while a link is down.
std::string name_of_interrupt(const HostRoot& root, int number);
// Whether the kernel lets nobody move it. `folder` stands for /proc/irq.
bool is_managed_interrupt(const std::string& folder, int number);

}  // namespace berth
