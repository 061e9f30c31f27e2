#include "qrm/profiles.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <limits>

#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "qrm/closest/devices.h"

namespace berth::qrm {
namespace {

std::string product_of(const Device& gpu) {
  return gpu.product.empty() ? PciId::of(gpu).str() : gpu.product;
}

// "4 NVIDIA H200, 1 Tesla T4".
std::string availability(const Units& units) {
  std::map<std::string, int> numbers;
  for (const Machine::Unit* unit : units) ++numbers[product_of(*unit->hardware)];
  std::vector<std::string> parts;
  parts.reserve(numbers.size());
  for (const auto& [product, number] : numbers)
    parts.push_back(fmt::format("{} {}", number, product));
  return parts.empty() ? "no GPU" : name_some(parts);
}

// Labels write a product with dashes, and drivers with spaces or both.
bool has_product(const Pattern& pattern, std::string product) {
  if (pattern.matches(product)) return true;
  std::ranges::replace(product, ' ', '-');
  if (pattern.matches(product)) return true;
  std::ranges::replace(product, '-', ' ');
  return pattern.matches(product);
}

struct MemoryBounds {
  std::uint64_t least = 0;
  std::uint64_t most = std::numeric_limits<std::uint64_t>::max();
};

// The memory that the driver reports, or else bounds from the "80GB" in the product name, which may
// be in powers of ten or of two. A Grace module's name gives the CPU's memory instead.
MemoryBounds memory_of(const Device& gpu) {
  static const RE2 size(R"((?i)\b(\d{1,4}) ?GB\b)");
  static const RE2 grace(R"(\bG[HB][2-9]00\b)");
  if (const auto bytes = gpu.gpu.memory_bytes) return {.least = *bytes, .most = *bytes};
  std::uint64_t gigabytes = 0;
  if (RE2::PartialMatch(gpu.product, grace) || !RE2::PartialMatch(gpu.product, size, &gigabytes))
    return {};
  return {.least = gigabytes * 1'000'000'000, .most = gigabytes * kGiB};
}

// One evaluation of a profile on the node. With `hopeful`, unknown facts are assumed to be as the
// profile needs them.
class Trial {
 public:
  Trial(const Profile& profile, const GpuNode& node, bool optimistic)
      : profile_(&profile), node_(&node), machine_(&node.engine.machine()), hopeful_(optimistic) {}

  absl::StatusOr<ProfileVerdict> run() {
    ASSIGN_OR_RETURN(const std::vector<Units> groups, candidates());
    ProfileVerdict verdict{.name = profile_->name, .reason = reason_};
    for (const CanRun answer : {CanRun::kNow, CanRun::kWhenEmpty}) {
      for (const Units& group : groups) {
        const Units chosen =
            answer == CanRun::kNow ? place(free_ones(group), node_->state) : place(group, State());
        if (chosen.empty()) continue;
        verdict.answer = answer;
        for (const Machine::Unit* unit : chosen) verdict.gpus.push_back(unit->device.id);
        std::ranges::sort(verdict.gpus);
        if (answer == CanRun::kNow) verdict.reason.clear();
        return verdict;
      }
      verdict.reason = reason_;
    }
    return verdict;
  }

  // What was unknown and mattered; empty if nothing.
  [[nodiscard]] const std::string& caveat() const { return caveat_; }

 private:
  [[nodiscard]] const GpuUse& use_of(const Machine::Unit& unit) const {
    return node_->uses.at(unit.device.id);
  }
  [[nodiscard]] std::size_t wanted() const { return static_cast<std::size_t>(profile_->count); }

  bool hope(std::string caveat) {
    caveat_ = std::move(caveat);
    return hopeful_;
  }

  bool is_model(const Device& gpu, const Pattern& product, const Pattern& not_product) {
    if (profile_->vendor && gpu.vendor_id != *profile_->vendor) return false;
    if (std::ranges::count(profile_->pci_ids, PciId::of(gpu)) > 0) return true;
    if (profile_->product.empty()) return profile_->pci_ids.empty();
    if (gpu.product.empty())
      return profile_->pci_ids.empty() &&
             hope("No driver tells the GPUs' product; match them by pci_id.");
    return has_product(product, gpu.product) &&
           (profile_->not_product.empty() || !has_product(not_product, gpu.product));
  }

  bool is_large_enough(const Device& gpu) {
    if (profile_->is_generic)
      return hope(
          "The profile names neither a GPU nor an amount of memory, so whether the model "
          "fits is unknown.");
    const auto [least, most] = memory_of(gpu);
    if (profile_->memory_bytes <= least) return true;
    if (profile_->memory_bytes > most) return false;
    return hope("The GPUs' memory is unknown; for NVIDIA's, switch nvml on.");
  }

  // The sets of GPUs that one pod could have together: of one model, under one resource.
  absl::StatusOr<std::vector<Units>> candidates() {
    ASSIGN_OR_RETURN(const Pattern product, word_pattern(profile_->product));
    ASSIGN_OR_RETURN(const Pattern not_product, word_pattern(profile_->not_product));
    Units all;
    Units models;
    Units large;
    std::vector<std::string> obstacles;
    std::map<std::pair<PciId, std::string>, Units> by_kind;
    for (const Machine::Unit& unit : machine_->resource(kWholeGpu).units) {
      all.push_back(&unit);
      if (!is_model(*unit.hardware, product, not_product)) continue;
      models.push_back(&unit);
      if (!is_large_enough(*unit.hardware)) continue;
      large.push_back(&unit);
      if (use_of(unit).obstacle.empty())
        by_kind[{PciId::of(*unit.hardware), use_of(unit).resource}].push_back(&unit);
      else
        obstacles.push_back(unit.device.id + ' ' + use_of(unit).obstacle);
    }
    std::vector<Units> groups;
    for (auto& [kind, units] : by_kind) {
      if (units.size() >= wanted()) groups.push_back(std::move(units));
    }
    const std::string need = "It needs " + count_of(wanted(), "GPU");
    if (models.empty()) {
      reason_ = fmt::format("{} of another model: the node has {}.", need, availability(all));
    } else if (models.size() < wanted()) {
      reason_ = fmt::format("{}, and the node has {}.", need, availability(models));
    } else if (large.size() < wanted()) {
      const Machine::Unit* smallest = std::ranges::min(
          models, {}, [](const Machine::Unit* unit) { return memory_of(*unit->hardware).most; });
      reason_ = fmt::format("{} with {} of memory, and the {} has {}.", need,
                            format_bytes(profile_->memory_bytes), product_of(*smallest->hardware),
                            format_bytes(memory_of(*smallest->hardware).most));
    } else {
      reason_ =
          fmt::format("{} of one model and resource, and of the {}, {}.", need, availability(large),
                      obstacles.empty() ? "too few are alike" : name_some(obstacles));
    }
    return groups;
  }

  Units free_ones(const Units& group) {
    Units free;
    std::vector<std::string> holders;
    for (const Machine::Unit* unit : group) {
      const std::string& holder = use_of(*unit).holder;
      if (holder.empty())
        free.push_back(unit);
      else if (std::ranges::count(holders, holder) == 0)
        holders.push_back(holder);
    }
    reason_ = fmt::format("It needs {}, and {} of {} are free; in use by {}.",
                          count_of(wanted(), "GPU"), free.size(), group.size(), name_some(holders));
    return free;
  }

  bool are_linked(const Machine::Unit& a, const Machine::Unit& b) {
    const auto distance = static_cast<PcieDistance>(machine_->pcie_distance[a.site][b.site]);
    switch (profile_->link) {
      case Link::kAny: return true;
      case Link::kPcieSwitch: return distance <= PcieDistance::kSeveralSwitches;
      case Link::kNvLink:
        return machine_->link_speed[a.site][b.site] > 0 ||
               (!node_->knows_links &&
                hope("The links between the GPUs are unknown; for NVIDIA's, switch nvml on."));
      case Link::kNuma:
      case Link::kSocket: break;
    }
    if (machine_->nodes.size() > 1 && (a.home == 0 || b.home == 0))
      return hope("The firmware does not say on which NUMA nodes the GPUs are.");
    if (profile_->link == Link::kNuma) return machine_->nodes.size() == 1 || (a.home & b.home) != 0;
    return machine_->nodes.size() == 1 || distance <= PcieDistance::kSameSocket;
  }

  // Adds to `chosen` from `open`, all of which are linked to it, until it is large enough.
  bool complete(Units& chosen, const Units& open, Budget& budget) {
    if (chosen.size() == wanted()) return true;
    for (std::size_t i = 0; chosen.size() + open.size() - i >= wanted() && budget.spend(); ++i) {
      Units rest;
      std::copy_if(open.begin() + static_cast<std::ptrdiff_t>(i) + 1, open.end(),
                   std::back_inserter(rest),
                   [&](const Machine::Unit* unit) { return are_linked(*open[i], *unit); });
      chosen.push_back(open[i]);
      if (complete(chosen, rest, budget)) return true;
      chosen.pop_back();
    }
    return false;
  }

  // The best-linked set, or else any whose every pair has the link. Empty if there is none.
  Units linked_set(const Units& units) {
    Budget search;
    const Units best =
        choose_devices(*machine_, {{.candidates = units, .count = wanted()}}, search).units;
    Units chosen;
    Budget budget;
    if (!complete(chosen, best, budget)) complete(chosen, units, budget);
    return chosen;
  }

  // Why the node's policy would refuse a pod with just these GPUs; empty if it would not.
  [[nodiscard]] std::string refusal_of(const Units& gpus, State state) const {
    if (const int free = state.grantable_cpus(*machine_).size(); free < profile_->cpus)
      return fmt::format("It needs {}, and the node has {} to give.",
                         count_of(profile_->cpus, "CPU"), free);
    Allocation& others = state.allocations.emplace_back();
    for (const Machine::Unit& unit : machine_->resource(kWholeGpu).units) {
      if (std::ranges::count(gpus, &unit) == 0) others.devices.push_back({.ref = unit.device});
    }
    const Resources limits = {{std::string(kCpuResource), Quantity(profile_->cpus)},
                              {std::string(kWholeGpu), Quantity(gpus.size())}};
    const PodSpec pod{.ref = {.name = "profile", .uid = "profile"},
                      .containers = {{.name = "server", .limits = limits}},
                      .known_qos = QosClass::kGuaranteed};
    const Decision decision = node_->engine.plan(pod, state);
    return decision.admitted ? ""
                             : fmt::format("The node's policy would refuse it with {}: {}",
                                           decision.reason, decision.explanation);
  }

  // The policy may refuse the best set and take one within a socket or a node, so those are tried
  // too.
  Units place(const Units& units, const State& state) {
    if (units.size() < wanted()) return {};
    std::vector<Mask> scopes = {machine_->all_nodes};
    for (const Socket& socket : machine_->topology->sockets)
      scopes.push_back(machine_->nodes_of(socket.cpus));
    for (const int node : Bits{machine_->cpu_nodes}) scopes.push_back(bit(node));
    std::string refusal;
    for (const Mask scope : scopes) {
      Units inside;
      std::ranges::copy_if(units, std::back_inserter(inside),
                           [&](const Machine::Unit* unit) { return within(unit->home, scope); });
      Units chosen = inside.size() < wanted() ? Units() : linked_set(inside);
      if (chosen.empty()) continue;
      const std::string why = refusal_of(chosen, state);
      if (why.empty()) return chosen;
      if (refusal.empty()) refusal = why;
    }
    constexpr std::array<std::string_view, 5> kHow = {"together", "on one socket",
                                                      "on one NUMA node", "under one PCIe switch",
                                                      "joined by NVLink or XGMI"};
    reason_ = !refusal.empty()
                  ? refusal
                  : fmt::format("It needs {} {}, and no {} of the {} that it could have are.",
                                count_of(wanted(), "GPU"),
                                kHow.at(static_cast<std::size_t>(profile_->link)), wanted(),
                                units.size());
    return {};
  }

  const Profile* profile_;
  const GpuNode* node_;
  const Machine* machine_;
  bool hopeful_;
  std::string reason_;  // Why the latest attempt failed.
  std::string caveat_;
};

}  // namespace

absl::StatusOr<ProfileVerdict> judge_profile(const Profile& profile, const GpuNode& node) {
  Trial sure(profile, node, false);
  ASSIGN_OR_RETURN(ProfileVerdict verdict, sure.run());
  if (verdict.answer != CanRun::kNever || sure.caveat().empty()) return verdict;
  ASSIGN_OR_RETURN(verdict, Trial(profile, node, true).run());
  if (verdict.answer == CanRun::kNever) return verdict;
  return ProfileVerdict{.name = profile.name, .answer = CanRun::kUnknown, .reason = sure.caveat()};
}

}  // namespace berth::qrm
