#pragma once

// The words of explanations.

#include <string>
#include <vector>

#include "model/allocation.h"
#include "qrm/node_sets.h"

namespace berth::qrm {

// "8 CPUs", "16Gi of memory", "1 GPU", "2 example.com/fpga".
std::string amount_phrase(const Machine& machine, std::string_view resource, std::uint64_t amount);
// The same, and "1500m of CPU".
std::string quantity_phrase(const Machine& machine, std::string_view resource, Quantity amount);
// "a, b and c".
std::string list_phrase(const std::vector<std::string>& parts);
// "8 CPUs and 1 GPU".
std::string needs_phrase(const Machine& machine, const std::vector<Need>& needs);

// A part of the machine, with what it has free of each need.
struct Place {
  std::string name;
  std::vector<std::uint64_t> free;
};

std::vector<Place> node_places(const Machine& machine, Mask nodes, const std::vector<Need>& needs);

// "needs 8 CPUs and 1 GPU on one node: node 0 has 12 CPUs free but no GPU, node 1 has 2 GPUs but
// 6 CPUs". It leaves out the needs that every place meets. `where` is "on one NUMA node".
std::string shortage_phrase(const Machine& machine, const std::vector<Need>& needs,
                            std::string_view where, const std::vector<Place>& places);
// "needs 8 CPUs, and the machine has 6 free". Empty if `nodes` together meet every need.
std::string total_shortage_phrase(const Machine& machine, const std::vector<Need>& needs,
                                  Mask nodes);

// "CPUs 2-3 on NUMA node 0, memory on NUMA node 0, 1 GPU on NUMA node 0".
std::string allocation_phrase(const Machine& machine, const Allocation& allocation);

}  // namespace berth::qrm
