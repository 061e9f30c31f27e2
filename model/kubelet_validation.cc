#include "model/kubelet_validation.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "base/spelling.h"
#include "base/text.h"

namespace berth {
namespace {

constexpr int kNotYet = INT32_MAX;

// A policy option, with the minor versions in which it reached each stage.
struct OptionStages {
  std::string_view name;
  int alpha = 0;
  int beta = kNotYet;
  int stable = kNotYet;
};

constexpr std::array<OptionStages, 6> kCpuOptionStages = {{
    {"full-pcpus-only", 22, 22, 33},
    {"distribute-cpus-across-numa", 23, 33},
    {"align-by-socket", 25},
    {"distribute-cpus-across-cores", 31},
    {"strict-cpu-reservation", 32, 33, 35},
    {"prefer-align-cpus-by-uncorecache", 32, 34, 36},
}};

constexpr std::array<OptionStages, 2> kTopologyOptionStages = {{
    {"prefer-closest-numa-nodes", 26, 28, 32},
    {"max-allowable-numa-nodes", 31, 31, 35},
}};

class Validation {
 public:
  Validation(const KubeletSettings& settings, const Topology& topology)
      : settings_(settings), topology_(topology), version_(settings.minor_version()) {}

  std::vector<std::string> run() && {
    check_names();
    check_reservations();
    check_cpu_manager();
    check_memory_manager();
    check_topology_manager();
    return std::move(problems_);
  }

 private:
  // A kubelet that is newer than Berth may know more names.
  void check_name(std::string_view what, const std::string& given, const Names& valid) {
    if (std::ranges::count(valid, given) == 0 && version_.value_or(0) <= kNewestKubelet)
      problems_.push_back(fmt::format("it has no {} '{}'", what, excerpt(given)));
  }

  void check_names() {
    // Katalyst's kubelet adds "dynamic" and "numeric".
    check_name("CPU policy", settings_.cpu_policy.value_or("none"), {"none", "static", "dynamic"});
    check_name("memory policy", settings_.memory_policy.value_or("None"), {"None", "Static"});
    check_name("topology policy", settings_.topology_policy.value_or("none"),
               {"none", "best-effort", "restricted", "single-numa-node", "numeric"});
    if (settings_.topology_policy.value_or("none") != "none")
      check_name("topology scope", settings_.topology_scope.value_or("pod"), {"container", "pod"});
    for (const auto& reserved : {settings_.system_reserved, settings_.kube_reserved}) {
      for (const auto& [name, amount] : reserved.value_or(PolicyOptions()))
        check_name("reservable resource", name,
                   {kCpuResource, kMemoryResource, "ephemeral-storage", "pid"});
    }
    for (const auto& [name, amount] : settings_.eviction_hard.value_or(PolicyOptions()))
      check_name("eviction signal", name,
                 {kMemorySignal, "allocatableMemory.available", "nodefs.available",
                  "nodefs.inodesFree", "imagefs.available", "imagefs.inodesFree",
                  "containerfs.available", "containerfs.inodesFree", "pid.available"});
  }

  [[nodiscard]] Quantity kept_memory() const {
    return settings_.reserved_amount(kMemoryResource) +
           settings_.eviction_threshold(topology_.total_memory()[std::string(kMemoryResource)]);
  }

  void check_reservations() {
    const CpuSet listed = settings_.reserved_cpus.value_or(CpuSet());
    if (!topology_.online.includes(listed))
      problems_.push_back(fmt::format("reservedSystemCPUs has {}, which the machine lacks",
                                      name_cpus(listed - topology_.online)));
    const Quantity cpus = settings_.reserved_amount(kCpuResource);
    if (listed.empty() && cpus > Quantity(topology_.online.size()))
      problems_.push_back(
          fmt::format("it would reserve {} CPUs, more than the machine has", cpus.str()));
    // A topology from a file may not tell the sizes.
    const Quantity memory(topology_.total_memory()[std::string(kMemoryResource)]);
    if (!memory.is_zero() && kept_memory() > memory)
      problems_.push_back(fmt::format("it would reserve {} of memory, more than the machine has",
                                      kept_memory().str()));
  }

  // `manager` is how the feature gates' names begin.
  void check_option(const std::string& name, std::span<const OptionStages> known,
                    std::string_view manager) {
    const auto option = std::ranges::find(known, name, &OptionStages::name);
    const int version = version_.value_or(kNewestKubelet);
    if (version > kNewestKubelet) return;
    if (option == known.end() || version < option->alpha) {
      const auto is_meant = [&](const OptionStages& one) { return is_misspelling(name, one.name); };
      if (version_ || std::ranges::any_of(known, is_meant))
        problems_.push_back(fmt::format("it has no policy option '{}'", excerpt(name)));
      return;
    }
    if (!settings_.is_complete || version >= option->stable) return;
    const bool is_beta = version >= option->beta;
    const char* stage = is_beta ? "Beta" : "Alpha";
    const std::string gate = fmt::format("{}Policy{}Options", manager, stage);
    if (!settings_.feature_gate(gate).value_or(
            settings_.feature_gate(fmt::format("All{}", stage)).value_or(is_beta)))
      problems_.push_back(fmt::format("{} needs the feature gate {}", name, gate));
  }

  void check_cpu_manager() {
    const PolicyOptions options = settings_.cpu_options.value_or(PolicyOptions());
    if (settings_.cpu_policy == "none" && !options.empty())
      problems_.emplace_back("the CPU policy none takes no cpuManagerPolicyOptions");
    if (settings_.cpu_policy != "static") return;
    if (settings_.is_complete && !settings_.reserved_cpus &&
        settings_.reserved_amount(kCpuResource).is_zero())
      problems_.emplace_back("the static CPU policy must reserve some CPUs");
    for (const auto& [name, value] : options) check_option(name, kCpuOptionStages, "CPUManager");
    for (const auto& [one, other] : kClashingCpuOptions) {
      if (settings_.has_cpu_option(one) && settings_.has_cpu_option(other))
        problems_.push_back(fmt::format("{} does not go with {}", one, other));
    }
    if (settings_.has_cpu_option("align-by-socket") &&
        settings_.topology_policy == "single-numa-node")
      problems_.emplace_back("align-by-socket does not go with single-numa-node");
  }

  void check_memory_manager() {
    if (settings_.memory_policy != "Static") return;
    Quantity reserved;
    for (const auto& [id, amounts] :
         settings_.reserved_memory.value_or(std::map<int, PolicyOptions>())) {
      if (topology_.find_node(id) == nullptr)
        problems_.push_back(
            fmt::format("reservedMemory names NUMA node {}, which the machine lacks", id));
      for (const auto& [type, amount] : amounts) {
        if (settings_.reserved_on(id, type).is_zero())
          problems_.push_back(fmt::format(
              "reservedMemory has no {} on NUMA node {}, and may not name it", type, id));
        else if (type != kMemoryResource && settings_.reserved_amount(type).is_zero())
          problems_.push_back(fmt::format(
              "reservedMemory has {}, which systemReserved and kubeReserved have not", type));
      }
      reserved = reserved + settings_.reserved_on(id, kMemoryResource);
    }
    if (!settings_.is_complete) return;
    if (reserved != kept_memory())
      problems_.push_back(
          fmt::format("the Static memory policy has {} of reservedMemory, which must equal the {} "
                      "of systemReserved, kubeReserved and the hard eviction threshold",
                      reserved.str(), kept_memory().str()));
    else if (reserved.is_zero())
      problems_.emplace_back("the Static memory policy must reserve some memory in reservedMemory");
  }

  void check_topology_manager() {
    constexpr std::size_t kDefaultMostNodes = 8;
    if (settings_.topology_policy.value_or("none") == "none" || !settings_.topology_options) return;
    const PolicyOptions& options = *settings_.topology_options;
    for (const auto& [name, value] : options)
      check_option(name, kTopologyOptionStages, "TopologyManager");
    const auto option = options.find("max-allowable-numa-nodes");
    const std::size_t most = option == options.end()
                                 ? kDefaultMostNodes
                                 : parse_number<std::size_t>(option->second).value_or(0);
    if (most < kDefaultMostNodes)
      problems_.emplace_back("max-allowable-numa-nodes must be a number from 8 up");
    else if (topology_.nodes.size() > most)
      problems_.push_back(
          fmt::format("the machine has {} NUMA nodes, and max-allowable-numa-nodes is {}",
                      topology_.nodes.size(), most));
  }

  const KubeletSettings& settings_;
  const Topology& topology_;
  std::optional<int> version_;
  std::vector<std::string> problems_;
};

}  // namespace

std::vector<std::string> settings_problems(const KubeletSettings& settings,
                                           const Topology& topology) {
  return Validation(settings, topology).run();
}

}  // namespace berth
