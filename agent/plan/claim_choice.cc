#include "agent/plan/claim_choice.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace berth {
namespace {

// The API server's limit for one claim.
constexpr std::size_t kMostDevicesInClaim = 32;

NodeSet nodes_of_cpus(const qrm::Decision& decision,
                      const std::function<bool(const std::string&)>& is_wanted,
                      const Topology& topology) {
  NodeSet nodes;
  for (const Allocation& allocation : decision.allocations) {
    if (is_wanted(allocation.owner.name)) nodes |= topology.nodes_of(allocation.cpus);
  }
  return nodes;
}

const char* alignment_sentence(const v1::ClaimAlignment& alignment) {
  if (alignment.worst_case())
    return " Whichever devices the scheduler gives its claims, its CPUs are beside them.";
  if (alignment.best_case())
    return " The scheduler chooses its claimed devices: in the best case, which is shown, its CPUs "
           "are beside them, and in the worst case they are not.";
  return " Even in the best case, its CPUs are not beside all its claimed devices.";
}

}  // namespace

std::vector<v1::ClaimRequest> claims_of(const v1::PodRequest& request, const ClaimSupply& supply,
                                        const std::function<bool(const std::string&)>& is_counted,
                                        PodSpec& pod) {
  std::vector<v1::ClaimRequest> claims(request.claims().begin(), request.claims().end());
  for (ContainerSpec& container : pod.containers) {
    for (const std::string& resource : container.resources()) {
      const std::string device_class = is_counted(resource) ? "" : supply.class_behind(resource);
      if (device_class.empty()) continue;
      v1::ClaimRequest& claim = claims.emplace_back();
      claim.set_name("for " + resource);
      claim.add_containers(container.name);
      v1::ClaimRequest::Request& one = *claim.add_requests();
      one.add_containers(container.name);
      one.add_alternatives()->set_device_class(device_class);
      one.mutable_alternatives(0)->set_count(
          std::min<std::uint64_t>(container.request(resource).rounded_up(), UINT32_MAX));
      container.requests.erase(resource);
      container.limits.erase(resource);
    }
  }
  return claims;
}

// A NIC that no container names goes into the pod's network namespace.
bool ClaimChoice::Pick::serves(const std::string& container, const Topology& topology) const {
  if (admin_access) return false;
  const auto& users = request != nullptr ? request->containers() : claim->containers();
  const Device* hardware = topology.find_device(device->pci_address);
  return users.empty() ? hardware != nullptr && hardware->kind == DeviceKind::kNic
                       : std::ranges::count(users, container) > 0;
}

bool ClaimChoice::pick(const v1::ClaimRequest& claim, const v1::ClaimRequest::Request& request,
                       const Rank& rank, Picks& picks) {
  for (const v1::ClaimRequest::Alternative& wanted : request.alternatives()) {
    const ClaimSupply::Stock& stock = supply_->stock_of(wanted.device_class());
    consulted_.insert(&stock);
    if (!stock.unknown.empty()) return true;
    const std::size_t count =
        wanted.count() > 0 ? wanted.count() : std::max<std::size_t>(stock.devices.size(), 1);
    Picks free;
    for (const DeviceRef* device : stock.devices) {
      const auto is_in_the_way = [&](const Pick& other) {
        return !other.admin_access && supply_->overlap(*device, *other.device);
      };
      if (wanted.admin_access() ||
          (supply_->is_free(*device) && std::ranges::none_of(picks, is_in_the_way)))
        free.push_back({&claim, &request, device, wanted.admin_access()});
    }
    if (free.size() < count || count > kMostDevicesInClaim) {
      shortage_ = fmt::format(
          "needs {} of the class {} in its claim {}, and {}",
          wanted.count() > 0 ? count_of(count, "device") : "every device",
          excerpt(wanted.device_class()), excerpt(claim.name()),
          free.size() < count
              ? fmt::format("the node has {} free of {}", free.size(), stock.devices.size())
              : fmt::format("a claim can have only {}", kMostDevicesInClaim));
      continue;
    }
    if (take_lowest(count, std::move(free), rank, picks)) return true;
    shortage_ = fmt::format("needs {} of the class {} in its claim {}, and the free ones overlap",
                            count_of(count, "device"), excerpt(wanted.device_class()),
                            excerpt(claim.name()));
  }
  return request.alternatives().empty();
}

bool ClaimChoice::take_lowest(std::size_t count, Picks free, const Rank& rank, Picks& picks) const {
  const std::size_t before = picks.size();
  while (picks.size() < before + count && !free.empty()) {
    const Pick next =
        *std::ranges::min_element(free, {}, [&](const Pick& one) { return rank(one, picks); });
    picks.push_back(next);
    std::erase_if(free, [&](const Pick& other) {
      return other == next || (!next.admin_access && supply_->overlap(*next.device, *other.device));
    });
  }
  if (picks.size() == before + count) return true;
  picks.resize(before);
  return false;
}

// The scheduler goes back on a choice that leaves a later request short, and this does not.
bool ClaimChoice::may_need_backtracking() const {
  int requests = 0;
  bool has_alternatives = false;
  for (const v1::ClaimRequest& claim : claims_) {
    requests += claim.requests_size();
    for (const auto& request : claim.requests())
      has_alternatives = has_alternatives || request.alternatives_size() > 1;
  }
  return requests > 1 && has_alternatives;
}

std::optional<ClaimChoice::Picks> ClaimChoice::pick_all(const PodSpec& pod, const Rank& rank) {
  Picks picks;
  for (const v1::ClaimRequest& claim : claims_) {
    if (const auto* allocated =
            supply_->find_allocated(pod.ref.namespace_name, claim.resource_claim())) {
      for (const auto& [name, device] : *allocated) {
        const auto request =
            std::ranges::find(claim.requests(), name, &v1::ClaimRequest::Request::name);
        picks.push_back({&claim, request == claim.requests().end() ? nullptr : &*request, &device});
      }
      continue;
    }
    for (const v1::ClaimRequest::Request& request : claim.requests()) {
      if (!pick(claim, request, rank, picks)) return std::nullopt;
    }
  }
  return picks;
}

// The choices that can be best or worst: beside the CPUs that the pod would get without its claims,
// away from those, scattered, and around each NUMA node.
std::vector<ClaimChoice::Rank> ClaimChoice::ranks_for(const PodSpec& pod) const {
  const Topology* machine = &topology();
  const auto is_far = [machine, alone = planner_->preview(pod)](const Pick& one,
                                                                const Picks&) -> int {
    const NodeSet near = nodes_of_cpus(
        alone, [&](const std::string& name) { return one.serves(name, *machine); }, *machine);
    return machine->home_nodes(one.device->nodes).intersects(near) ? 0 : 1;
  };
  std::vector<Rank> ranks = {
      is_far, [is_far](const Pick& one, const Picks& picks) { return -is_far(one, picks); },
      [](const Pick& one, const Picks& picks) {
        return static_cast<int>(std::ranges::count_if(
            picks, [&](const Pick& other) { return other.device->nodes == one.device->nodes; }));
      }};
  if (planner_->engine().machine().predicts_kubelet) return ranks;
  for (const NumaNode& node : machine->nodes) {
    if (node.cpus.empty()) continue;
    ranks.emplace_back([machine, &node](const Pick& one, const Picks&) {
      const NodeSet homes = machine->home_nodes(one.device->nodes);
      if (homes.contains(node.id)) return 0;
      return homes.empty() || !node.distances.contains(homes.first())
                 ? INT32_MAX
                 : node.distances.at(homes.first());
    });
  }
  return ranks;
}

PodSpec ClaimChoice::with_devices(PodSpec pod, const Picks& picks) const {
  const qrm::Machine& machine = planner_->engine().machine();
  if (machine.predicts_kubelet) return pod;
  for (ContainerSpec& container : pod.containers) {
    for (const Pick& one : picks) {
      const std::string& driver = one.device->resource;
      if (!one.serves(container.name, topology()) ||
          machine.find_unit(driver, one.device->id) == nullptr)
        continue;
      container.given_devices[driver].insert(one.device->id);
      container.limits[driver] = Quantity(container.given_devices[driver].size());
    }
  }
  return pod;
}

std::optional<bool> ClaimChoice::is_aligned(const qrm::Decision& decision,
                                            const Picks& picks) const {
  if (!decision.admitted) return false;
  std::optional<bool> aligned;
  for (const Allocation& allocation : decision.allocations) {
    const NodeSet near = topology().nodes_of(allocation.cpus);
    for (const Pick& one : picks) {
      const NodeSet homes = topology().home_nodes(one.device->nodes);
      if (!near.empty() && !homes.empty() && one.serves(allocation.owner.name, topology()))
        aligned = aligned.value_or(true) && homes.intersects(near);
    }
  }
  return aligned;
}

bool ClaimChoice::has_unknown_stock() const {
  return std::ranges::any_of(consulted_, [](const auto* stock) { return !stock->unknown.empty(); });
}

void ClaimChoice::compare_cases(const PodSpec& pod) {
  std::vector<Picks> tried;
  int best_score = -1;
  bool is_always_aligned = true;
  bool is_judged = false;
  for (const Rank& rank : ranks_for(pod)) {
    const std::optional<Picks> picks = pick_all(pod, rank);
    if (!picks || std::ranges::count(tried, *picks) > 0) continue;
    const qrm::Decision decision = planner_->preview(with_devices(pod, tried.emplace_back(*picks)));
    const std::optional<bool> aligned = is_aligned(decision, *picks);
    is_judged = is_judged || (aligned && decision.admitted);
    is_always_aligned = is_always_aligned && aligned == true;
    const int score = (decision.admitted ? 1 : 0) + (aligned == true ? 1 : 0);
    if (score > best_score) best_ = *picks;
    best_score = std::max(best_score, score);
  }
  // A device that is not known may be anywhere.
  if (!is_judged || (is_always_aligned && has_unknown_stock())) return;
  alignment_.emplace().set_best_case(best_score == 2);
  alignment_->set_worst_case(is_always_aligned);
}

qrm::MaybeRefusal ClaimChoice::choose(PodSpec& pod, std::vector<std::string>& not_judged,
                                      PlanNotes& notes) {
  const std::optional<Picks> any = pick_all(pod, [](const Pick&, const Picks&) { return 0; });
  std::set<std::string> doubts;
  for (const ClaimSupply::Stock* stock : consulted_) {
    if (!stock->note.empty()) notes.add(stock->note);
    if (!stock->unknown.empty()) doubts.insert(stock->unknown);
    doubts.insert(stock->doubts.begin(), stock->doubts.end());
  }
  if (!any && may_need_backtracking())
    doubts.insert("whether other alternatives of its requests would do");
  not_judged.insert(not_judged.end(), doubts.begin(), doubts.end());
  if (!any) return qrm::Refusal(kClaimsUnsatisfied, shortage_);
  for (const v1::ClaimRequest& claim : claims_) {
    if (claim.requests().empty() && !claim.resource_claim().empty() &&
        supply_->find_allocated(pod.ref.namespace_name, claim.resource_claim()) == nullptr)
      not_judged.push_back(fmt::format("its claim {}, whose ResourceClaim {} the manifests lack",
                                       excerpt(claim.name()), excerpt(claim.resource_claim())));
  }
  best_ = *any;
  if (best_.empty() || planner_->has_refused(pod, std::nullopt)) return std::nullopt;
  compare_cases(pod);
  pod = with_devices(std::move(pod), best_);
  return std::nullopt;
}

void ClaimChoice::take_devices(const PodSpec& pod) {
  std::map<std::string, ClaimSupply::Allocated> shared;
  for (const Pick& one : best_) {
    if (one.admin_access) continue;
    supply_->take(*one.device);
    if (!one.claim->resource_claim().empty() && one.request != nullptr)
      shared[one.claim->resource_claim()].emplace(one.request->name(), *one.device);
  }
  for (auto& [name, devices] : shared)
    supply_->allocate(pod.ref.namespace_name, name, std::move(devices));
}

void ClaimChoice::describe(v1::PodPlan& plan) const {
  for (v1::ContainerPlan& container : *plan.mutable_containers()) {
    for (const Pick& one : best_) {
      const auto is_it = [&](const v1::PlannedDevice& shown) {
        return shown.resource() == one.device->resource && shown.id() == one.device->id;
      };
      if (!one.serves(container.name(), topology()) ||
          std::ranges::any_of(container.devices(), is_it))
        continue;
      v1::PlannedDevice& entry = *container.add_devices();
      entry.set_resource(one.device->resource);
      entry.set_id(one.device->id);
      entry.mutable_numa_nodes()->Add(one.device->nodes.begin(), one.device->nodes.end());
    }
  }
  if (alignment_) *plan.mutable_claim_alignment() = *alignment_;
  if (best_.empty()) return;
  if (!has_unknown_stock())
    *plan.mutable_explanation() += " Enough devices are free for its claims.";
  if (alignment_) *plan.mutable_explanation() += alignment_sentence(*alignment_);
}

}  // namespace berth
