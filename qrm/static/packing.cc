#include "qrm/static/packing.h"

#include <algorithm>

namespace berth::qrm {
namespace {

// The nodes, sockets or L3 groups of a machine, each with its CPUs, by rising id.
using Level = std::vector<CpuSet>;

template <typename Position>
Level make_level(const Machine& machine, const Position& position_of) {
  Level level;
  for (const Machine::Core& core : machine.cores) {
    const auto position = static_cast<std::size_t>(position_of(core));
    if (position >= level.size()) level.resize(position + 1);
    level[position] |= core.cpus;
  }
  return level;
}

int count_used(const Level& level) {
  return static_cast<int>(level.size() - std::ranges::count(level, CpuSet()));
}

class Packer {
 public:
  Packer(const Machine& machine, CpuSet available, int wanted)
      : machine_(&machine),
        available_(std::move(available)),
        wanted_(wanted),
        nodes_(make_level(machine, [](const Machine::Core& core) { return core.node; })),
        sockets_(make_level(machine, [](const Machine::Core& core) { return core.socket; })),
        nodes_first_(count_used(sockets_) >= count_used(nodes_)) {}

  CpuSet run(const CpuOptions& options) {
    for (const bool of_nodes : {nodes_first_, !nodes_first_}) {
      // A socket is taken for free when it has as many CPUs as the average one.
      const int average = machine_->cpus.size() / count_used(sockets_);
      for (const int position : order(of_nodes)) {
        const CpuSet& cpus = (of_nodes ? nodes_ : sockets_)[position];
        take_if_free(cpus, of_nodes ? cpus.size() : average);
      }
    }
    if (options.by_uncore_cache && wanted_ > 0) take_l3_groups(options.version);
    if (options.across_cores) {
      for (const int socket : order(false)) take_singly(sockets_[socket]);
      return taken_;
    }
    for (const CpuSet* core : core_order()) take_if_free(*core, machine_->threads_per_core());
    for (const CpuSet* core : core_order()) take_singly(*core);
    return taken_;
  }

  // The outer level by itself, or the inner one within each group of the outer.
  [[nodiscard]] std::vector<int> order(bool of_nodes) const {
    const Level& outer = nodes_first_ ? nodes_ : sockets_;
    std::vector<int> groups = fullest_first(outer, available_);
    if (of_nodes == nodes_first_) return groups;
    return within_each(groups, outer, of_nodes ? nodes_ : sockets_);
  }

 private:
  [[nodiscard]] int free_in(const CpuSet& cpus) const { return (cpus & available_).size(); }

  // The groups with an available CPU in `scope`: fewest available first, then lowest id.
  [[nodiscard]] std::vector<int> fullest_first(const Level& level, const CpuSet& scope) const {
    const CpuSet live = scope & available_;
    std::vector<std::pair<int, int>> ranked;
    for (std::size_t i = 0; i < level.size(); ++i) {
      if (level[i].intersects(live)) ranked.emplace_back(free_in(level[i]), static_cast<int>(i));
    }
    std::ranges::sort(ranked);
    std::vector<int> positions;
    positions.reserve(ranked.size());
    for (const auto& [free, position] : ranked) positions.push_back(position);
    return positions;
  }

  [[nodiscard]] std::vector<int> within_each(const std::vector<int>& groups, const Level& outer,
                                             const Level& inner) const {
    std::vector<int> positions;
    for (const int group : groups) {
      const std::vector<int> some = fullest_first(inner, outer[group]);
      positions.insert(positions.end(), some.begin(), some.end());
    }
    return positions;
  }

  [[nodiscard]] std::vector<const CpuSet*> core_order() const {
    std::vector<const CpuSet*> cores;
    if (wanted_ == 0) return cores;
    for (const int group : order(!nodes_first_)) {
      const auto begin = std::ssize(cores);
      for (const Machine::Core& core : machine_->cores) {
        if ((nodes_first_ ? core.socket : core.node) == group && core.cpus.intersects(available_))
          cores.push_back(&core.cpus);
      }
      std::ranges::stable_sort(cores.begin() + begin, cores.end(), {},
                               [&](const CpuSet* core) { return free_in(*core); });
    }
    return cores;
  }

  void take(const CpuSet& cpus) {
    const CpuSet fresh = cpus & available_;
    taken_ |= fresh;
    available_ -= fresh;
    wanted_ -= fresh.size();
  }

  void take_if_free(const CpuSet& cpus, int full_size) {
    if (cpus.size() > wanted_ || free_in(cpus) != full_size) return;
    // The kubelet then takes all of the group, even if it is larger than `full_size`.
    if (machine_->predicts_kubelet) available_ |= cpus - taken_;
    take(cpus);
  }

  void take_singly(const CpuSet& cpus) {
    for (const int cpu : cpus) {
      if (wanted_ > 0) take({cpu});
    }
  }

  void take_l3_groups(int version) {
    // cAdvisor reports no L3 that is exactly a node, and the kubelet then goes by the socket.
    const Topology& topology = *machine_->topology;
    const Level groups = make_level(*machine_, [&](const Machine::Core& core) {
      const bool reported = core.l3 >= 0 && topology.l3_groups[core.l3] != nodes_[core.node];
      return reported ? core.l3 + static_cast<int>(sockets_.size()) : core.socket;
    });
    const int average = machine_->cpus.size() / count_used(groups);
    for (const int group : within_each(order(true), nodes_, groups)) {
      if (wanted_ >= average) {
        for (const int whole : within_each(order(true), nodes_, groups))
          take_if_free(groups[whole], groups[whole].size());
      }
      if (wanted_ > 0) take_rest_from(groups[group], version);
      if (wanted_ == 0) return;
    }
  }

  // Takes the rest from `group`, but only if its first free cores add up to exactly what is wanted.
  void take_rest_from(const CpuSet& group, int version) {
    const int width = machine_->threads_per_core();
    int cores = (version > 32 ? wanted_ + width - 1 : wanted_) / width;
    CpuSet cpus;
    for (const Machine::Core& core : machine_->cores) {
      if (cores == 0 || !group.includes(core.cpus) || !core.cpus.intersects(available_)) continue;
      cpus |= core.cpus & available_;
      --cores;
    }
    if (version > 32 && wanted_ % 2 != 0 && width > 1 && cpus.size() > wanted_)
      cpus -= {*std::max_element(cpus.begin(), cpus.end())};
    if (cpus.size() == wanted_) take(cpus);
  }

  const Machine* machine_;
  CpuSet available_;
  int wanted_;
  CpuSet taken_;
  Level nodes_;
  Level sockets_;
  bool nodes_first_;
};

}  // namespace

CpuSet pack_cpus(const Machine& machine, const CpuSet& available, int wanted,
                 const CpuOptions& options) {
  return wanted == 0 ? CpuSet() : Packer(machine, available, wanted).run(options);
}

std::vector<int> packing_order(const Machine& machine, const CpuSet& available) {
  return Packer(machine, available, 0).order(true);
}

}  // namespace berth::qrm
