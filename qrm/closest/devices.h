#pragma once

#include <cstdint>
#include <vector>

#include "qrm/node_sets.h"

namespace berth::qrm {

// A request for `count` devices of one resource, to be chosen from `candidates`.
struct DeviceWant {
  Units candidates;  // In the machine's order, and at least `count`.
  std::size_t count = 0;
  // These apply only to the first DeviceWant. Link costs are also measured to the units in
  // `beside`, and `drawbacks` is added to the pairing cost for taking a candidate. Within a site,
  // the best candidates must come first.
  Units beside;
  std::map<const Machine::Unit*, std::int64_t> drawbacks;
};

// The devices chosen for a list of DeviceWants, and the costs of that choice.
struct DeviceChoice {
  Units units;                 // In the order of the DeviceWants.
  std::int64_t link_cost = 0;  // link_cost() over all pairs of the first DeviceWant's devices.
  // The sum of the PcieDistances from each of those devices to the nearest device of each other
  // DeviceWant, and back.
  std::int64_t pairing_cost = 0;
};

// Lower is better: first by NVLink or XGMI bandwidth, then by PCIe path. Two shares of one GPU
// are the worst pair, as they bring nothing more than one does.
std::int64_t link_cost(const Machine& machine, const Machine::Unit& a, const Machine::Unit& b);

// Chooses the best-linked devices for the first DeviceWant. Ties go to the set that is nearest to
// the other DeviceWants' devices, and then to the set that leaves the best-linked devices free.
DeviceChoice choose_devices(const Machine& machine, const std::vector<DeviceWant>& wants,
                            Budget& budget);

}  // namespace berth::qrm
