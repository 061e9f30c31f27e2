#include "qrm/pools/pools.h"

#include <fmt/format.h>

#include <algorithm>

#include "qrm/closest/closest.h"
#include "qrm/phrases.h"

namespace berth::qrm {
namespace {

// A pool that is being sized: the threads that it wants, and what it has been given so far.
struct Claimant {
  std::string name;
  int wanted = 0;
  int threads = 0;
  int pieces = 0;
};

// The pieces that pools are made of, in the order in which they are handed out: whole cores, or
// threads if the cores are too few. Dedicated containers take low ids first, so pools start from
// the other end.
std::vector<CpuSet> pieces_of(const Machine& machine, const CpuSet& free, std::size_t at_least) {
  std::vector<const Machine::Core*> cores;
  for (const Machine::Core& core : machine.cores) {
    if (core.cpus.intersects(free)) cores.push_back(&core);
  }
  std::ranges::sort(cores, std::greater(), [](const Machine::Core* core) {
    return std::tuple(core->node, core->l3, core->cpus.first());
  });
  std::vector<CpuSet> pieces;
  for (const Machine::Core* core : cores) {
    if (cores.size() >= at_least) {
      pieces.push_back(core->cpus & free);
    } else {
      for (const int cpu : core->cpus& free) pieces.push_back({cpu});
    }
  }
  return pieces;
}

// Each pool gets one piece. Each further piece goes to the pool with the least of what it wants.
void size_pools(const std::vector<CpuSet>& pieces, std::size_t kept,
                std::vector<Claimant>& claimants) {
  for (std::size_t used = 0; used + kept < pieces.size() && !claimants.empty(); ++used) {
    Claimant& neediest = *std::ranges::min_element(claimants, {}, [](const Claimant& one) {
      return static_cast<double>(one.threads) / one.wanted;
    });
    if (neediest.threads >= neediest.wanted) return;
    ++neediest.pieces;
    // Pieces differ in width, and one more for a pool moves all those after it.
    auto piece = pieces.begin();
    for (Claimant& claimant : claimants) {
      claimant.threads = 0;
      for (int i = 0; i < claimant.pieces; ++i) claimant.threads += (piece++)->size();
    }
  }
}

class PoolsPolicy : public Policy {
 public:
  explicit PoolsPolicy(const PolicySettings& settings)
      : limits_(settings.pools),
        headroom_milli_(settings.options.quantity("headroom").milli()),
        smt_sharing_(settings.options.flag("smt_sharing")) {}

  MaybeRefusal place(const ContainerSpec& container, const Treatment& treatment,
                     Admission& admission, Allocation& allocation) const override {
    allocation.cpu_class = class_of(container, treatment, CpuClass::kShared);
    if (allocation.cpu_class == CpuClass::kReclaimed) allocation.pool = kReclaimedPool;
    if (allocation.cpu_class == CpuClass::kSystem) allocation.pool = kSystemPool;
    if (allocation.cpu_class == CpuClass::kShared) {
      allocation.pool = treatment.pool.empty() ? kDefaultPool : treatment.pool;
      if (allocation.pool == kReclaimedPool || allocation.pool == kSystemPool)
        return Refusal(
            kInvalidRequest,
            fmt::format("is shared_cores, and pool {} is another class's", allocation.pool));
    }
    if (MaybeRefusal refusal =
            place_closest(container, treatment, smt_sharing_, admission, allocation))
      return refusal;
    const int left =
        (free_cpus(admission.machine, admission.state) - allocation.held_cpus()).size();
    const int promised = promised_cpus(admission.machine, admission.state);
    if (allocation.cpus.empty() || left >= promised) return std::nullopt;
    return Refusal(
        kAllocationError,
        fmt::format("needs {}, which would leave {} for shared pools that are promised {}",
                    amount_phrase(admission.machine, kCpuResource, allocation.held_cpus().size()),
                    left, promised));
  }

  [[nodiscard]] bool takes_whole_cores() const override { return !smt_sharing_; }

  [[nodiscard]] std::string default_pool() const override { return std::string(kDefaultPool); }

  [[nodiscard]] Pools pools(const Machine& machine, const State& state) const override {
    const bool reclaiming =
        std::ranges::count(state.allocations, CpuClass::kReclaimed, &Allocation::cpu_class) > 0;
    std::vector<Claimant> claimants;
    for (const auto& [name, milli] : requests_by_pool(state))
      claimants.push_back({.name = name, .wanted = wanted(name, milli * headroom_milli_ / 1000)});
    // The default pool comes last, so that the spare CPUs adjoin it.
    std::ranges::stable_partition(claimants,
                                  [](const Claimant& one) { return one.name != kDefaultPool; });
    const std::size_t kept = reclaiming ? 1 : 0;
    const std::vector<CpuSet> pieces =
        pieces_of(machine, free_cpus(machine, state), claimants.size() + kept);
    size_pools(pieces, kept, claimants);

    Pools pools;
    auto piece = pieces.begin();
    for (const Claimant& claimant : claimants) {
      CpuSet& cpus = pools[claimant.name];
      for (int i = 0; i < claimant.pieces; ++i) cpus |= *piece++;
    }
    // With nobody to reclaim them, the spare CPUs would only idle.
    const std::string heir(reclaiming ? kReclaimedPool : kDefaultPool);
    CpuSet& spare = pools[heir];
    for (; piece != pieces.end() && (reclaiming || spare.size() < wanted(heir, kMaxId * 1000));
         ++piece)
      spare |= *piece;
    pools[std::string(kSystemPool)] = machine.reserved - state.held_cpus();
    // With more pools than CPUs, those that went without overlap the others.
    for (auto& [name, cpus] : pools) {
      if (cpus.empty()) cpus = shared_pool(machine, state, true);
    }
    return pools;
  }

  [[nodiscard]] Room room(const Machine& machine, const State& state, int position) const override {
    Room room = closest_room(machine, state, position, smt_sharing_);
    int unpromised = std::max(0, free_cpus(machine, state).size() - promised_cpus(machine, state));
    if (!smt_sharing_) unpromised -= unpromised % machine.threads_per_core();
    std::uint64_t& cpus = room[std::string(kCpuResource)];
    cpus = std::min<std::uint64_t>(cpus, unpromised);
    return room;
  }

 private:
  static CpuSet free_cpus(const Machine& machine, const State& state) {
    return machine.cpus - machine.reserved - state.held_cpus();
  }

  // In thousandths of a CPU. A pool with a minimum is there even without members.
  [[nodiscard]] std::map<std::string, std::uint64_t> requests_by_pool(const State& state) const {
    std::map<std::string, std::uint64_t> requests;
    for (const auto& [name, limits] : limits_) {
      if (limits.min_cpus > 0) requests[name] = 0;
    }
    for (const Allocation& allocation : state.allocations) {
      if (allocation.cpu_class != CpuClass::kShared || allocation.pool.empty()) continue;
      const auto request = allocation.requests.find(kCpuResource);
      requests[allocation.pool] +=
          request == allocation.requests.end()
              ? 0
              : std::min<std::uint64_t>(request->second.milli(), kMaxId * 1000);
    }
    return requests;
  }

  [[nodiscard]] int wanted(const std::string& pool, std::uint64_t milli) const {
    const PoolLimits limits = limits_.contains(pool) ? limits_.at(pool) : PoolLimits();
    const auto cpus = static_cast<int>(
        std::min<std::uint64_t>((milli + 999) / 1000, limits.max_cpus.value_or(kMaxId)));
    return std::max({1, limits.min_cpus, cpus});
  }

  // What dedicated containers must leave: the pools' requests and minimums, but not their headroom.
  [[nodiscard]] int promised_cpus(const Machine& machine, const State& state) const {
    const int core = machine.threads_per_core();
    int cpus =
        std::ranges::count(state.allocations, CpuClass::kReclaimed, &Allocation::cpu_class) > 0
            ? core
            : 0;
    for (const auto& [name, milli] : requests_by_pool(state))
      cpus += (wanted(name, milli) + core - 1) / core * core;
    return cpus;
  }

  std::map<std::string, PoolLimits> limits_;
  std::uint64_t headroom_milli_;
  bool smt_sharing_;
};

absl::StatusOr<std::unique_ptr<Policy>> make_pools(const PolicySettings& settings) {
  const Quantity headroom = settings.options.quantity("headroom");
  if (headroom < Quantity(1) || headroom > Quantity(100))
    return absl::InvalidArgumentError("headroom must be from 1 to 100");
  return std::make_unique<PoolsPolicy>(settings);
}

}  // namespace

PolicyKind pools_policy() {
  return {.name = "pools",
          .options = {kSmtSharingOption,
                      {"headroom", Option::Type::kQuantity, "1",
                       "A shared pool's size is its members' CPU requests times this"}},
          .keys = askable_keys(),
          .make = make_pools};
}

}  // namespace berth::qrm
