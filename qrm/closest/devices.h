#pragma once

#include <cstdint>
#include <vector>

#include "qrm/node_sets.h"

namespace berth::qrm {

struct DeviceWant {
  Units candidates;  // In the machine's order, and at least `count`.
  std::size_t count = 0;
  // Only the first want's count: the units that its links are also measured to, and what is added
  // to the pairing cost for taking a candidate. Of one site's, the best candidates must come first.
  Units beside;
  std::map<const Machine::Unit*, std::int64_t> drawbacks;
};

struct DeviceChoice {
  Units units;                 // Want by want.
  std::int64_t link_cost = 0;  // link_cost() over all pairs of the first want's.
  // From each of those to the nearest of each other want's, and back, as PcieDistance counts.
  std::int64_t pairing_cost = 0;
};

// Lower is better: first by NVLink or XGMI bandwidth, then by PCIe path. Two shares of one GPU
// are the worst pair, as they bring nothing more than one does.
std::int64_t link_cost(const Machine& machine, const Machine::Unit& a, const Machine::Unit& b);

// The first want leads: its devices are the best linked. Ties go to the set that the other wants'
// devices are nearest to, and then to the one that leaves the best-linked devices free.
DeviceChoice choose_devices(const Machine& machine, const std::vector<DeviceWant>& wants,
                            Budget& budget);

}  // namespace berth::qrm
