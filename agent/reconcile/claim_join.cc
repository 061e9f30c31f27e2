#include "agent/reconcile/claim_join.h"

#include <algorithm>

#include "agent/reconcile/claim_resolver.h"
#include "model/dra_drivers.h"

namespace berth {
namespace {

// What the three sources together say of one of a pod's claims.
struct JoinedClaim {
  std::vector<ClaimedDevice> devices;
  std::set<std::string_view> listers;  // The containers for which the kubelet's List has it.
  const PodClaim* in_spec = nullptr;   // Null without the API source.
  std::set<std::string> silent_drivers;

  // A later source corrects an earlier one. A repeated Prepare lists a device twice.
  void add(const ClaimedDevice& told, bool corrects) {
    if (told.device.empty() && told.cdi_names.empty()) return;
    const auto known = std::ranges::find_if(devices, [&](const ClaimedDevice& device) {
      return device.is_same_device(told) || device == told;
    });
    if (known == devices.end()) {
      devices.push_back(told);
      return;
    }
    if (!told.cdi_names.empty() && (corrects || known->cdi_names.empty()))
      known->cdi_names = told.cdi_names;
    known->requests.insert(told.requests.begin(), told.requests.end());
    known->admin_access = told.admin_access;
    if (!told.amounts.empty()) known->amounts = told.amounts;
  }

  // The List shows each container the whole claim, though it may have named only one request.
  [[nodiscard]] bool may_be_divided() const {
    return devices.size() > 1 && std::ranges::any_of(devices, [&](const ClaimedDevice& device) {
             return device.requests.empty() || device.requests != devices.front().requests;
           });
  }
};

enum class Use : std::uint8_t { kNo, kMaybe, kYes };

class ClaimJoin {
 public:
  ClaimJoin(const Readings& readings, const DeviceIndex& index, NodeView& view)
      : readings_(readings),
        view_(view),
        files_(readings.kubelet->state.dra),
        resolver_(*view.topology, index, files_, readings.api.get()) {
    for (const Pod& pod : readings.kubelet->pods) {
      const auto has_claims = [](const Container& one) { return !one.holdings.claims.empty(); };
      if (std::ranges::any_of(pod.containers, has_claims)) listed_.emplace(name_of_pod(pod), &pod);
    }
    if (files_.claims) {
      for (const PreparedClaim& claim : *files_.claims) {
        prepared_[{claim.namespace_name, claim.name}] = &claim;
        for (const std::string& uid : claim.pod_uids) prepared_for_.emplace(uid, &claim);
        view_.dra_drivers.insert(claim.drivers.begin(), claim.drivers.end());
      }
    }
    if (!readings.api) return;
    for (const ApiPod& pod : readings.api->pods) {
      if (!pod.claims.empty()) in_api_[name_of_pod(pod.spec)] = &pod;
    }
  }

  void run() {
    view_.dra_drivers.insert(files_.registered_drivers.begin(), files_.registered_drivers.end());
    for (PodView& pod : view_.pods) {
      for (const auto& [name, claim] : claims_of(pod)) deal_out(name, claim, pod);
    }
    add_offers();
    add_claimed_cpus();
  }

 private:
  [[nodiscard]] std::map<std::string, JoinedClaim> claims_of(const PodView& pod) const {
    std::map<std::string, JoinedClaim> claims;
    const auto [first_listed, end_listed] = listed_.equal_range(name_of_pod(pod));
    for (auto entry = first_listed; entry != end_listed && pod.listed; ++entry) {
      if (entry->second->wire != pod.wire) continue;  // Another pod of that name.
      for (const Container& container : entry->second->containers) {
        for (const ClaimedDevice& device : container.holdings.claims) {
          claims[device.claim].add(device, false);
          claims[device.claim].listers.insert(container.name);
        }
      }
    }
    const auto [first_prepared, end_prepared] = prepared_for_.equal_range(pod.ref.uid);
    for (auto entry = first_prepared; entry != end_prepared; ++entry) claims[entry->second->name];
    if (const auto known = in_api_.find(name_of_pod(pod));
        known != in_api_.end() && known->second->spec.ref.may_be(pod.ref)) {
      for (const PodClaim& claim : known->second->claims) claims[claim.name].in_spec = &claim;
    }
    for (auto& [name, claim] : claims) {
      if (const auto found = prepared_.find({pod.ref.namespace_name, name});
          found != prepared_.end()) {
        for (const ClaimedDevice& device : found->second->devices) claim.add(device, true);
        claim.silent_drivers = found->second->drivers;
      }
      if (claim.in_spec != nullptr) {
        for (const ClaimedDevice& device : claim.in_spec->devices) claim.add(device, true);
      }
      std::erase_if(claim.silent_drivers, [&devices = claim.devices](const std::string& driver) {
        return !dra_driver(driver).is_silent ||
               std::ranges::count(devices, driver, &ClaimedDevice::driver) > 0;
      });
    }
    return claims;
  }

  // Null if the runtime does not show that the container has any of the claim's device nodes.
  [[nodiscard]] const std::set<std::string>* nodes_in(
      const PodView& pod, const ContainerView& container,
      const std::set<std::string>& claims_nodes) const {
    const RuntimeContainer* running =
        readings_.runtime ? readings_.runtime->find_container(ref_of(pod, &container)) : nullptr;
    const auto is_claims = [&](const std::string& node) { return claims_nodes.contains(node); };
    return running != nullptr && std::ranges::any_of(running->device_nodes, is_claims)
               ? &running->device_nodes
               : nullptr;
  }

  [[nodiscard]] Use use_of(const ClaimedDevice& device, const JoinedClaim& claim,
                           const ContainerView& container,
                           const std::set<std::string>* own_nodes) const {
    if (claim.in_spec != nullptr) {
      const auto user = claim.in_spec->users.find(container.name);
      if (user == claim.in_spec->users.end()) return Use::kNo;
      const auto is_for_it = [&](const std::string& request) {
        return request.empty() || device.requests.empty() || device.requests.contains(request);
      };
      return std::ranges::any_of(user->second, is_for_it) ? Use::kYes : Use::kNo;
    }
    const bool is_listed = claim.listers.contains(container.name);
    if (is_listed ? !claim.may_be_divided() : container.listed)
      return is_listed ? Use::kYes : Use::kNo;
    const std::set<std::string> nodes = resolver_.edits_of(device).nodes;
    if (is_listed && nodes.empty() && is_nic(device)) return Use::kYes;
    if (own_nodes != nullptr && !nodes.empty())
      return std::ranges::includes(*own_nodes, nodes) ? Use::kYes : Use::kNo;
    if (!is_listed) return Use::kNo;
    return claim.listers.size() > 1 ? Use::kMaybe : Use::kYes;
  }

  void give(const ClaimedDevice& device, Use use, ContainerView& container) {
    for (DeviceRef& resolved : resolver_.resolve(device)) {
      resolved.is_uncertain = use == Use::kMaybe;
      (device.admin_access ? container.admin_devices : container.devices)
          .push_back(std::move(resolved));
    }
    if (device.driver == kCpuDriver && use == Use::kYes)
      claimed_cpus_[&container] |= resolver_.edits_of(device).cpus;
  }

  void deal_out(const std::string& name, const JoinedClaim& claim, PodView& pod) {
    std::set<std::string> all_nodes;
    for (const ClaimedDevice& device : claim.devices)
      all_nodes.merge(resolver_.edits_of(device).nodes);
    std::vector<bool> is_given(claim.devices.size());
    for (ContainerView& container : pod.containers) {
      const std::set<std::string>* own_nodes = nodes_in(pod, container, all_nodes);
      for (std::size_t i = 0; i < claim.devices.size(); ++i) {
        const Use use = use_of(claim.devices[i], claim, container, own_nodes);
        if (use != Use::kNo) give(claim.devices[i], use, container);
        is_given[i] = is_given[i] || (use != Use::kNo && container.listed);
      }
    }
    // The pod holds the rest all the same: a NIC in its network namespace, or an init container's
    // GPU.
    for (ContainerView& container : pod.containers) {
      if (!container.listed) continue;
      for (std::size_t i = 0; i < claim.devices.size(); ++i) {
        if (!is_given[i])
          give(claim.devices[i], is_nic(claim.devices[i]) ? Use::kYes : Use::kMaybe, container);
      }
      for (const std::string& driver : claim.silent_drivers)
        container.devices.push_back(
            {.resource = driver, .id = name, .claim = name, .from_dra = true});
      if (claim.devices.empty() && claim.silent_drivers.empty() &&
          claim.listers.contains(container.name))
        container.devices.push_back({.id = name, .claim = name, .from_dra = true});
    }
    for (const ClaimedDevice& device : claim.devices) {
      if (!device.driver.empty() && pod.is_active()) view_.dra_drivers.insert(device.driver);
    }
  }

  [[nodiscard]] bool is_nic(const ClaimedDevice& claimed) const {
    return dra_driver(claimed.driver).gives == DraDriver::Gives::kPodNics ||
           std::ranges::any_of(resolver_.resolve(claimed), [&](const DeviceRef& device) {
             const Device* hardware = view_.hardware_of(device);
             return hardware != nullptr && hardware->kind == DeviceKind::kNic;
           });
  }

  void add_offers() {
    std::map<DeviceRef::Key, const DeviceRef*> held;
    std::set<std::string_view> with_unresolved_claims;
    for_each_container(view_, [&](const PodView&, const ContainerView& container) {
      for (const DeviceRef& device : container.devices) {
        if (!device.from_dra) continue;
        held.emplace(device.key(), &device);
        if (device.pci_address.empty()) with_unresolved_claims.insert(device.resource);
      }
    });
    std::set<std::string_view> publishers;
    if (readings_.api && readings_.api->published_devices) {
      for (const PublishedDevice& device : *readings_.api->published_devices) {
        DeviceRef& offered = view_.dra_devices.emplace_back(resolver_.resolve(device));
        // A claim also has device nodes to go by.
        if (const auto claimed = held.find(offered.key()); claimed != held.end()) {
          offered.pci_address = claimed->second->pci_address;
          offered.nodes = claimed->second->nodes;
        }
        if (publishers.insert(device.driver).second) view_.dra_drivers.insert(device.driver);
      }
    }
    // The kubelet deletes all ResourceSlices when it starts, so even the API may show none.
    for (const std::string& driver : view_.dra_drivers) {
      // An unresolved claim may hold any of the GPUs, so none is known to be free.
      if (publishers.contains(driver) || with_unresolved_claims.contains(driver)) continue;
      std::ranges::move(assumed_gpus(driver, view_), std::back_inserter(view_.dra_devices));
    }
  }

  // Without the claim's CDI spec, a cpuset counts as the claim's if no other container has the
  // same.
  [[nodiscard]] CpuSet cpus_in_cgroup(const ContainerView& container) const {
    const CpuSet cpus = container.cgroup.cpus.value_or(CpuSet());
    bool is_pool = cpus.includes(view_.cpus_for_pods());
    for_each_container(view_, [&](const PodView&, const ContainerView& other) {
      is_pool = is_pool || (other.cgroup.cpus == cpus && !claimed_cpus_.contains(&other));
    });
    return is_pool ? CpuSet() : cpus;
  }

  // A static kubelet writes over what the driver sets, so those CPUs are not the container's.
  void add_claimed_cpus() {
    if (claimed_cpus_.empty() || view_.kubelet.settings.cpu_policy == "static") return;
    for (PodView& pod : view_.pods) {
      for (ContainerView& container : pod.containers) {
        const auto claimed = claimed_cpus_.find(&container);
        if (claimed == claimed_cpus_.end() || !container.cpus.empty()) continue;
        container.cpus = claimed->second.empty() ? cpus_in_cgroup(container) : claimed->second;
        const auto device = std::ranges::find(container.devices, kCpuDriver, &DeviceRef::resource);
        if (!container.cpus.empty() && device != container.devices.end())
          container.cpu_claim = pod.ref.namespace_name + '/' + device->claim.value_or("");
      }
    }
  }

  const Readings& readings_;
  NodeView& view_;
  const DraState& files_;
  ClaimResolver resolver_;
  std::multimap<PodName, const Pod*> listed_;
  std::map<std::pair<std::string_view, std::string_view>, const PreparedClaim*>
      prepared_;                                                        // By namespace and name.
  std::multimap<std::string_view, const PreparedClaim*> prepared_for_;  // By a pod's UID.
  std::map<PodName, const ApiPod*> in_api_;
  std::map<const ContainerView*, CpuSet> claimed_cpus_;  // Empty where the CDI spec is unknown.
};

}  // namespace

std::vector<DeviceRef> assumed_gpus(const std::string& driver, const NodeView& view) {
  std::vector<DeviceRef> gpus;
  const int vendor = dra_driver(driver).gpu_vendor;
  for (const Device& device : view.topology->devices) {
    if (vendor == 0 || device.kind != DeviceKind::kGpu || device.vendor_id != vendor ||
        std::ranges::count(view.allocatable_devices, device.pci_address, &DeviceRef::pci_address) >
            0)
      continue;
    gpus.push_back({.resource = driver,
                    .id = device.pci_address,
                    .nodes = device.nodes,
                    .pci_address = device.pci_address,
                    .from_dra = true});
  }
  return gpus;
}

void join_claims(const Readings& readings, const DeviceIndex& index, NodeView& view) {
  ClaimJoin(readings, index, view).run();
}

}  // namespace berth
