#include "qrm/static/static.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/status.h"
#include "model/kubelet_validation.h"

namespace berth::qrm {
namespace {

class StaticPolicy : public Policy {
 public:
  StaticPolicy(const Options& options, const CpuOptions& cpu)
      : topology_{.kind = TopologyPolicy::parse(options.text("topology_policy")),
                  .prefer_closest = options.flag("prefer_closest_numa_nodes"),
                  .pod_scope = options.text("topology_scope") == "pod"},
        // Katalyst's kubelet predates the 1.36 change to device hints.
        devices_(cpu.version >= 36 && topology_.kind != TopologyPolicy::Kind::kNumeric),
        strict_(options.flag("strict_cpu_reservation")),
        most_nodes_(options.quantity("max_allowable_numa_nodes").rounded_up()),
        by_socket_(cpu.align_by_socket) {
    if (options.text("cpu_policy") == "static") cpu_.emplace(cpu);
    if (options.text("memory_policy") == "Static") memory_.emplace(cpu.version);
  }

  MaybeRefusal place(const ContainerSpec& container, const Treatment&, Admission& admission,
                     Allocation& allocation) const override {
    std::vector<const ResourcePolicy*> resources = {&devices_};
    if (cpu_) resources.push_back(&*cpu_);
    if (memory_) resources.push_back(&*memory_);
    return place_by_hints(topology_, resources, container, admission, allocation);
  }

  [[nodiscard]] bool init_containers_keep_cpus() const override { return true; }

  [[nodiscard]] Pools pools(const Machine& machine, const State& state) const override {
    return {{"", shared_pool(machine, state, strict_)}};
  }

  [[nodiscard]] Room room(const Machine& machine, const State& state, int position) const override {
    const auto booked = state.memory.find(machine.nodes[position].id);
    // A node that is bound into a group takes no container by itself.
    const bool grouped = memory_ && booked != state.memory.end() && booked->second.group.size() > 1;
    Room room;
    if (memory_) {
      for (const auto& [type, bytes] : machine.nodes[position].memory)
        room[type] = grouped ? 0 : state.free_memory(machine, position, type);
    }
    const auto memory = room.find(std::string(kMemoryResource));
    const bool no_memory = memory != room.end() && memory->second == 0;
    if (cpu_)
      room[std::string(kCpuResource)] = no_memory ? 0 : cpu_->room(machine, state, position);
    return room;
  }

  [[nodiscard]] std::vector<std::string> objections(const Machine& machine) const override {
    std::vector<std::string> found;
    if (topology_.kind != TopologyPolicy::Kind::kNone && machine.nodes.size() > most_nodes_) {
      found.push_back(
          fmt::format("A kubelet would not start: the machine has {} NUMA nodes, and "
                      "max-allowable-numa-nodes is {}.",
                      machine.nodes.size(), most_nodes_));
    }
    if (by_socket_ && machine.count_sockets(machine.cpu_nodes) > count(machine.cpu_nodes))
      found.emplace_back(
          "A kubelet would not start: align-by-socket needs a NUMA node for each socket.");
    return found;
  }

 private:
  TopologyPolicy topology_;
  StaticDevices devices_;
  std::optional<StaticCpu> cpu_;
  std::optional<StaticMemory> memory_;
  bool strict_;
  std::uint64_t most_nodes_;
  bool by_socket_;
};

absl::Status check_together(const Options& options) {
  const int version = options.minor_version("kubelet_version");
  for (const auto& [name, since] : {std::pair("distribute_cpus_across_cores", 31),
                                    {"strict_cpu_reservation", 32},
                                    {"prefer_align_cpus_by_uncorecache", 32}}) {
    if (options.flag(name) && version < since)
      return absl::InvalidArgumentError(
          fmt::format("{} needs kubelet 1.{}, not 1.{}", name, since, version));
  }
  for (const auto& pair : kClashingCpuOptions) {
    const std::string one = absl::StrReplaceAll(pair.first, {{"-", "_"}});
    const std::string other = absl::StrReplaceAll(pair.second, {{"-", "_"}});
    if (options.flag(one) && options.flag(other))
      return absl::InvalidArgumentError(fmt::format("{} does not go with {}", one, other));
  }
  if (options.flag("align_by_socket") && options.text("topology_policy") == "single-numa-node")
    return absl::InvalidArgumentError("align_by_socket does not go with single-numa-node");
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Policy>> make_static(const PolicySettings& settings) {
  const Options& options = settings.options;
  RETURN_IF_ERROR(check_together(options));
  return std::make_unique<StaticPolicy>(
      options, CpuOptions{.version = options.minor_version("kubelet_version"),
                          .full_pcpus_only = options.flag("full_pcpus_only"),
                          .across_numa = options.flag("distribute_cpus_across_numa"),
                          .align_by_socket = options.flag("align_by_socket"),
                          .across_cores = options.flag("distribute_cpus_across_cores"),
                          .by_uncore_cache = options.flag("prefer_align_cpus_by_uncorecache")});
}

}  // namespace

PolicyKind static_policy() {
  using enum Option::Type;
  return {
      .name = "static",
      .options =
          {
              {"kubelet_version", kVersion, "1.36", "The kubelet whose behaviour is copied"},
              {"cpu_policy", kChoice, "static", "The CPU manager's policy", "static|none"},
              {"memory_policy", kChoice, "None", "The memory manager's policy", "Static|None"},
              {"topology_policy", kChoice, "best-effort", "How hints are merged",
               TopologyPolicy::kChoices},
              {"topology_scope", kChoice, "container", "What is aligned as one", "container|pod"},
              {"full_pcpus_only", kBool, "false",
               "Refuse requests that are not a multiple of a core"},
              {"distribute_cpus_across_numa", kBool, "false",
               "Split evenly what needs several NUMA nodes"},
              {"align_by_socket", kBool, "false", "Count a whole socket as aligned"},
              {"distribute_cpus_across_cores", kBool, "false",
               "Take CPUs in id order, not core by core"},
              {"prefer_align_cpus_by_uncorecache", kBool, "false", "Pack into L3 groups"},
              {"strict_cpu_reservation", kBool, "false",
               "Keep the reserved CPUs out of the shared pool"},
              {"prefer_closest_numa_nodes", kBool, "false",
               "Among sets of one size, take the nearest NUMA nodes"},
              {"max_allowable_numa_nodes", kQuantity, "8",
               "With more NUMA nodes a kubelet does not start; Berth only says so"},
          },
      .make = make_static};
}

}  // namespace berth::qrm
