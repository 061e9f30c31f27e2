#include "qrm/planner.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/units.h"
#include "qrm/phrases.h"

namespace berth::qrm {
namespace {

constexpr int kMostHardTrials = 20;
constexpr std::size_t kMostContainersTried = 20'000;
constexpr std::size_t kMostRefusalsKept = 16;

std::set<std::string> resources_of(const PodSpec& pod) {
  std::set<std::string> names;
  for (const ContainerSpec& container : pod.containers) {
    for (std::string& name : container.resources()) names.insert(std::move(name));
  }
  return names;
}

std::set<std::string> placed_resources(const PodSpec& pod) {
  std::set<std::string> names = resources_of(pod);
  std::erase_if(names, [](const std::string& name) {
    return name != kCpuResource && !is_memory_resource(name) && !is_device_resource(name);
  });
  return names;
}

// The largest request for the resource by the named container, or by any if `name` is empty.
std::uint64_t largest_request(const PodSpec& pod, const std::string& name,
                              const std::string& resource) {
  std::uint64_t most = 0;
  for (const ContainerSpec& container : pod.containers) {
    if (name.empty() || name == container.name)
      most = std::max(most, container.request(resource).rounded_up());
  }
  return most;
}

// The step by which a request for this resource is lowered.
std::uint64_t step_of(const std::string& resource) {
  if (!is_memory_resource(resource)) return 1;
  const auto page = Quantity::parse(resource.substr(resource.find('-') + 1));
  return page.ok() && !page->is_zero() ? page->rounded_up() : kMiB;
}

std::string fits_phrase(const Machine& machine, const PodSpec& pod, const std::vector<Fit>& fits) {
  std::vector<std::string> ways;
  for (const Fit& fit : fits) {
    std::vector<std::string> amounts;
    for (const auto& [resource, amount] : fit.requests)
      // Exact, so that it can be copied into the manifest.
      amounts.push_back(is_memory_resource(resource) ? amount.str() + " of " + resource
                                                     : quantity_phrase(machine, resource, amount));
    const std::string whose =
        fit.container.empty() ? " at most in each container" : " for " + fit.container;
    ways.push_back(list_phrase(amounts) + (pod.containers.size() > 1 ? whose : ""));
  }
  if (ways.empty()) return " No smaller request was found that fits.";
  return fmt::format(" The largest request that would fit has {}.", fmt::join(ways, ", or "));
}

}  // namespace

Verdict Planner::admit(const PodSpec& pod, const MaybeRefusal& mismatch) {
  if (const Verdict* earlier = find_refusal(pod, mismatch)) return *earlier;
  Verdict verdict{.decision = decide(pod, mismatch, state_)};
  Decision& decision = verdict.decision;
  const bool less_may_fit = decision.reason != kInvalidRequest && decision.reason != kPluginError &&
                            !mismatch && allocatable_.has_room_for_a_pod() &&
                            !pod.has_pod_resources;
  if (!decision.admitted && less_may_fit) {
    hard_trials_ = 0;
    containers_tried_ = 0;
    verdict.largest_fits = largest_fits(pod, decision.refused_container);
    decision.explanation += fits_phrase(engine_->machine(), pod, verdict.largest_fits);
  }
  verdict.kubelet_admits = decision.admitted || (kubelet_ != nullptr && !mismatch &&
                                                 !allocatable_.check(pod, offered()) &&
                                                 kubelet_->keep_devices(*engine_, pod, state_));
  if (verdict.kubelet_admits) {
    allocatable_.add(pod);
    refused_.clear();
  } else if (decision.reason != kPluginError) {
    refused_.push_front({.pod = pod, .mismatch = mismatch, .verdict = verdict});
    if (refused_.size() > kMostRefusalsKept) refused_.pop_back();
  }
  return verdict;
}

// Replicas differ only in their names, which matter only if a rule matches by name.
const Verdict* Planner::find_refusal(const PodSpec& pod, const MaybeRefusal& mismatch) const {
  const std::vector<Rule>& rules = engine_->section().rules;
  for (const auto& [earlier, earlier_mismatch, verdict] : refused_) {
    if (earlier_mismatch != mismatch || earlier.containers != pod.containers) continue;
    PodSpec renamed = pod;
    renamed.ref.name = earlier.ref.name;
    renamed.ref.uid = earlier.ref.uid;
    const auto matches_both_or_neither = [&](const Rule& rule) {
      return rule.pod.matches(pod.ref.name) == rule.pod.matches(renamed.ref.name);
    };
    if (renamed == earlier && std::ranges::all_of(rules, matches_both_or_neither)) return &verdict;
  }
  return nullptr;
}

// The kubelet asks its resource managers first, then checks the node allocatable, and then the
// rest.
Decision Planner::decide(const PodSpec& pod, const MaybeRefusal& mismatch, State& state) const {
  MaybeRefusal later = allocatable_.check(pod, offered());
  if (!later) later = mismatch;
  const auto plan_on = [&](State& own) {
    return kubelet_ != nullptr ? kubelet_->plan(*engine_, pod, own, plugins_)
                               : engine_->plan(pod, own, plugins_);
  };
  if (!later) return plan_on(state);
  State scratch = state;
  // Berth's policy has no say about a pod that the kubelet refuses.
  if (kubelet_ == nullptr || !kubelet_->keep_devices(*engine_, pod, scratch)) {
    Decision decision = plan_on(scratch);
    if (!decision.admitted) return decision;
  }
  return {.reason = later->reason, .explanation = "The pod " + later->explanation + '.'};
}

bool Planner::fits(PodSpec pod, const Fit& fit) {
  containers_tried_ += pod.containers.size();
  if (hard_trials_ >= kMostHardTrials || containers_tried_ > kMostContainersTried) return false;
  pod.known_qos = pod.qos();
  for (ContainerSpec& container : pod.containers) {
    if (!fit.container.empty() && fit.container != container.name) continue;
    for (const auto& [resource, amount] : fit.requests) {
      const Quantity asked = container.request(resource);
      if (asked <= amount) continue;
      if (container.limits.contains(resource) && container.limits.at(resource) == asked)
        container.limits[resource] = amount;
      container.requests[resource] = amount;
    }
  }
  State scratch = state_;
  const Decision decision = decide(pod, std::nullopt, scratch);
  if (!decision.proven) ++hard_trials_;
  return decision.admitted;
}

// Less does not always fit where more does: an odd number of CPUs, or fewer than make `restricted`
// want the same two nodes as the GPUs do. So counts are tried one by one.
std::optional<Quantity> Planner::largest_amount(const PodSpec& pod, Fit base,
                                                const std::string& resource) {
  const Machine& machine = offered();
  const std::uint64_t asked = largest_request(pod, base.container, resource);
  const auto works = [&](std::uint64_t amount) {
    base.requests[resource] = Quantity(amount);
    return fits(pod, base);
  };
  if (!is_memory_resource(resource)) {
    const bool cpu = resource == kCpuResource;
    const std::uint64_t free =
        cpu ? machine.topology->online.size() : state_.free_units(machine, resource).size();
    constexpr std::uint64_t kMostTries = 1024;
    const std::uint64_t top = std::min(asked - 1, free);
    for (std::uint64_t amount = top; amount > 0 && top - amount < kMostTries; --amount) {
      if (works(amount)) return Quantity(amount);
    }
    return std::nullopt;
  }
  // Memory is tried at what the freest one, two, ... nodes have, and then by halving.
  const std::uint64_t step = step_of(resource);
  std::vector<std::uint64_t> free;
  for (const int node : Bits{machine.all_nodes})
    free.push_back(state_.free_memory(machine, node, resource));
  std::ranges::sort(free, std::greater());
  std::set<std::uint64_t, std::greater<>> starts = {1};
  std::uint64_t sum = 0;
  for (const std::uint64_t bytes : free) starts.insert({bytes / step, (sum += bytes) / step});
  std::uint64_t too_much = (asked + step - 1) / step;
  for (std::uint64_t enough : starts) {
    if (enough == 0 || enough >= too_much) continue;
    if (!works(enough * step)) {
      too_much = enough;
      continue;
    }
    while (too_much - enough > 1) {
      const std::uint64_t middle = enough + ((too_much - enough) / 2);
      (works(middle * step) ? enough : too_much) = middle;
    }
    return Quantity(enough * step);
  }
  return std::nullopt;
}

// For when no one resource is to blame: all shrink together, and then each grows back as it can.
std::optional<Fit> Planner::largest_share(const PodSpec& pod) {
  constexpr std::uint64_t kParts = 32;
  const auto width = static_cast<std::uint64_t>(engine_->machine().threads_per_core());
  for (std::uint64_t parts = kParts; parts-- > 0;) {
    Fit fit;
    for (const std::string& resource : placed_resources(pod)) {
      const std::uint64_t step = resource == kCpuResource ? width : step_of(resource);
      fit.requests[resource] = Quantity(
          std::max(step, largest_request(pod, "", resource) * parts / kParts / step * step));
    }
    if (!fits(pod, fit)) continue;
    for (const std::string& resource : placed_resources(pod)) {
      Fit others = fit;
      others.requests.erase(resource);
      if (fits(pod, others)) {
        fit = others;
      } else if (const auto amount = largest_amount(pod, others, resource)) {
        fit.requests[resource] = std::max(*amount, fit.requests[resource]);
      }
    }
    return fit;
  }
  return std::nullopt;
}

std::vector<Fit> Planner::largest_fits(const PodSpec& pod, const std::string& refused_container) {
  std::vector<Fit> found;
  for (const std::string& resource : placed_resources(pod)) {
    const auto rank = [&](const ContainerSpec& container) {
      return std::pair(
          container.name == refused_container && !container.request(resource).is_zero(),
          container.request(resource));
    };
    Fit fit{.container = std::ranges::max_element(pod.containers, {}, rank)->name};
    const auto amount = largest_amount(pod, fit, resource);
    if (!amount) continue;
    fit.requests[resource] = *amount;
    found.push_back(std::move(fit));
  }
  if (!found.empty()) return found;
  if (auto fit = largest_share(pod)) found.push_back(*std::move(fit));
  return found;
}

}  // namespace berth::qrm
