#include "qrm/preference.h"

#include <algorithm>
#include <limits>
#include <set>

#include "qrm/closest/devices.h"

namespace berth::qrm {
namespace {

// The free and taken shares of one device.
struct Shares {
  Units free;  // The first in the machine's order comes last.
  int taken = 0;
};

class Chooser {
 public:
  Chooser(const Machine& machine, const State& state, const DeviceRequest& request)
      : machine_(&machine), state_(&state), chosen_(request.required) {
    std::ranges::sort(chosen_);
    chosen_.erase(std::ranges::unique(chosen_).begin(), chosen_.end());
    Units available = request.available;
    std::ranges::sort(available, std::greater());
    available.erase(std::ranges::unique(available).begin(), available.end());
    for (const Machine::Unit* unit : chosen_) ++shares_of(*unit).taken;
    for (const Machine::Unit* unit : available) {
      if (!std::ranges::binary_search(chosen_, unit)) shares_of(*unit).free.push_back(unit);
    }
  }

  Units run(std::size_t count, Preference preference) {
    while (chosen_.size() < count) {
      const Units next = next_shares();
      if (next.empty()) break;
      const std::size_t missing = count - chosen_.size();
      if (next.size() <= missing)
        take(next);
      else if (preference == Preference::kClosest)
        take(closest(next, missing));
      else
        take({by_load(next, preference == Preference::kPacked ? 1 : -1)});
    }
    return chosen_;
  }

 private:
  Shares& shares_of(const Machine::Unit& unit) { return devices_[unit.device.pci_address]; }

  void take(const Units& units) {
    for (const Machine::Unit* unit : units) {
      Shares& shares = shares_of(*unit);
      shares.free.pop_back();
      ++shares.taken;
      chosen_.push_back(unit);
    }
  }

  // One share of each of the devices that have given this request the fewest.
  [[nodiscard]] Units next_shares() const {
    Units units;
    int fewest = std::numeric_limits<int>::max();
    for (const auto& [address, shares] : devices_) {
      if (shares.free.empty() || shares.taken > fewest) continue;
      if (std::exchange(fewest, shares.taken) > shares.taken) units.clear();
      units.push_back(shares.free.back());
    }
    return units;
  }

  // With sign 1, the fullest device, and of equals that on the fullest node. With -1, the emptiest.
  const Machine::Unit* by_load(const Units& units, int sign) {
    std::map<Mask, std::ptrdiff_t> free_on_nodes;
    for (const auto& [address, shares] : devices_) {
      if (!shares.free.empty()) free_on_nodes[shares.free.back()->home] += std::ssize(shares.free);
    }
    return std::ranges::min(units, {}, [&](const Machine::Unit* unit) {
      return std::pair(sign * std::ssize(shares_of(*unit).free), sign * free_on_nodes[unit->home]);
    });
  }

  // The request does not tell how many CPUs the pod wants. 0 if the device's node has its fair part
  // free, 1 if it has some, and 2 if it has none.
  [[nodiscard]] int cpu_shortage(const Machine::Unit& unit, const CpuSet& free) const {
    if (unit.home == 0) return 0;
    const Machine::Resource& resource = machine_->resource(unit.device.resource);
    const auto is_beside = [&](const Machine::Unit& other) { return other.home == unit.home; };
    const auto is_same = [&](const Machine::Unit& other) {
      return other.device.pci_address == unit.device.pci_address;
    };
    const auto devices = std::ranges::count_if(resource.units, is_beside) /
                         std::ranges::count_if(resource.units, is_same);
    const CpuSet cpus = machine_->cpus_of(unit.home) - machine_->reserved;
    const int left = (cpus & free).size();
    if (left == 0) return 2;
    return left < cpus.size() / devices ? 1 : 0;
  }

  Units closest(Units units, std::size_t count) {
    const CpuSet free_cpus = state_->grantable_cpus(*machine_);
    std::set<int> nic_sites;
    for (const auto& [name, resource] : machine_->resources) {
      if (resource.kind != DeviceKind::kNic) continue;
      for (const Machine::Unit* nic : state_->free_units(*machine_, name))
        nic_sites.insert(nic->site);
    }
    // Each term outweighs the sum of the later ones over any set of devices.
    constexpr std::int64_t kStep = std::int64_t{1} << 20U;
    DeviceWant want{.count = count, .beside = chosen_};
    for (const Machine::Unit* unit : units) {
      int nearest_nic = static_cast<int>(PcieDistance::kAcrossSockets);
      for (const int site : nic_sites)
        nearest_nic = std::min(nearest_nic, machine_->pcie_distance[unit->site][site]);
      want.drawbacks[unit] = (((cpu_shortage(*unit, free_cpus) * kStep) + nearest_nic) * kStep) -
                             std::ssize(shares_of(*unit).free);
    }
    std::ranges::sort(units, {}, [&](const Machine::Unit* unit) {
      return std::tuple(unit->site, want.drawbacks[unit], unit);
    });
    want.candidates = std::move(units);
    Budget budget;
    return choose_devices(*machine_, {want}, budget).units;
  }

  const Machine* machine_;
  const State* state_;
  Units chosen_;
  std::map<std::string_view, Shares> devices_;  // By PCI address.
};

}  // namespace

Units prefer_devices(const Machine& machine, const State& state, const DeviceRequest& request,
                     Preference preference) {
  return Chooser(machine, state, request).run(request.count, preference);
}

}  // namespace berth::qrm
