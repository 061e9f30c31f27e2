#include "qrm/external.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/status.h"
#include "base/text.h"
#include "qrm/phrases.h"
#include "qrm/static/static.h"

namespace berth::qrm {
namespace {

absl::Status take_cpus(const std::string& list, const Admission& admission,
                       Allocation& allocation) {
  ASSIGN_OR_RETURN(const CpuSet cpus, CpuSet::parse(list));
  const Machine& machine = admission.machine;
  for (const auto& [wrong, what] :
       {std::pair(cpus - machine.topology->online, "offline or absent"),
        {cpus & machine.reserved, "reserved"},
        {cpus & (admission.state.held_cpus() | admission.state.withheld), "taken"}}) {
    if (!wrong.empty())
      return absl::InvalidArgumentError(fmt::format("it gave {}, {}", name_cpus(wrong), what));
  }
  allocation.cpus = cpus;
  if (!cpus.empty()) allocation.cpu_class = CpuClass::kDedicated;
  return absl::OkStatus();
}

absl::Status take_mems(const std::string& list, const ContainerSpec& container,
                       Admission& admission, Allocation& allocation) {
  ASSIGN_OR_RETURN(const NodeSet mems, NodeSet::parse(list));
  const Machine& machine = admission.machine;
  if (const NodeSet absent = mems - machine.topology->node_ids(); !absent.empty())
    return absl::InvalidArgumentError(
        fmt::format("it gave {}, which the machine lacks", name_nodes(absent)));
  if (mems.empty() || !allocation.mems.empty()) return absl::OkStatus();
  if (!container.memory_unknown.empty() || !container.limits.contains(kMemoryResource)) {
    admission.note_unpinned(container, container.memory_unknown.empty() ? "it has no memory limit"
                                                                        : container.memory_unknown);
    return absl::OkStatus();
  }
  for (const auto& [type, limit] : container.limits) {
    if (!is_memory_resource(type)) continue;
    std::vector<MemoryBlock> blocks;
    const std::uint64_t missing =
        admission.state.find_memory(machine, mems, type, limit.rounded_up(), blocks);
    for (const MemoryBlock& block : blocks)
      admission.state.book(machine, allocation.memory.emplace_back(block));
    if (missing > 0)
      return absl::InvalidArgumentError(
          fmt::format("it gave {}, without room for {}", name_nodes(mems),
                      amount_phrase(machine, type, limit.rounded_up())));
  }
  allocation.mems = mems;
  return absl::OkStatus();
}

absl::Status take_environment(const Labels& variables, Allocation& allocation) {
  constexpr std::size_t kMostBytes = 32768;
  std::size_t bytes = 0;
  for (const auto& [name, value] : variables) {
    bytes += name.size() + value.size();
    // NRI reads a leading '-' as an order to remove.
    if (name.empty() || name[0] == '-' || name.find('=') != std::string::npos ||
        printable(name) != name || value.find('\0') != std::string::npos)
      return absl::InvalidArgumentError(
          fmt::format("it gave '{}', which cannot be a variable", excerpt(name)));
    if (bytes > kMostBytes)
      return absl::InvalidArgumentError("it gave more than 32Ki of variables");
    allocation.environment[name] = value;
  }
  return absl::OkStatus();
}

// Presents an external plugin as a hint provider.
class PluginPolicy : public ResourcePolicy {
 public:
  explicit PluginPolicy(std::string resource) : resource_(std::move(resource)) {}

  MaybeRefusal propose(const HintRequest& hint_request, Admission& admission,
                       std::vector<Proposal>& proposals) const override {
    if (admission.plugins == nullptr)
      return failure(absl::UnavailableError("only a running agent with plugin_dir set can ask it"));
    const auto hints = admission.plugins->hints(request(*hint_request.container, admission));
    if (!hints.ok()) return failure(hints.status());
    if (hints->empty()) return std::nullopt;
    constexpr std::size_t kMostHints = 4096;
    if (hints->size() > kMostHints)
      return failure(
          absl::InvalidArgumentError(fmt::format("it gave more than {} hints", kMostHints)));
    Proposal proposal{.resource = resource_};
    std::vector<std::string> preferred;
    for (const PluginHint& hint : *hints) {
      Mask set = 0;
      for (const std::uint64_t id : hint.nodes) {
        const Mask node = id <= kMaxId ? admission.machine.mask_of({static_cast<int>(id)}) : 0;
        if (node == 0)
          return failure(absl::InvalidArgumentError(
              fmt::format("it hinted at NUMA node {}, which the machine lacks", id)));
        set |= node;
      }
      if (set == 0) return std::nullopt;  // "Any".
      proposal.hints.push_back(
          {.sets = Family::only(set), .preferred_size = hint.preferred ? count(set) : 0});
      if (hint.preferred) preferred.push_back(name_nodes(admission.machine.ids_of(set)));
    }
    proposal.remark = fmt::format("the plugin for {} prefers {}", resource_,
                                  preferred.empty() ? "none" : name_some(preferred));
    proposals.push_back(std::move(proposal));
    return std::nullopt;
  }

  MaybeRefusal allocate(const ContainerSpec& container, const Affinities& affinities,
                        Admission& admission, Allocation& allocation) const override {
    if (admission.planning) {
      admission.certain = false;
      admission.notes.push_back(
          fmt::format("The plugin for {} was asked only for hints, since its Allocate has effects: "
                      "it may still refuse, or choose otherwise.",
                      resource_));
      return resource_ == kCpuResource
                 ? StaticCpu({}).allocate(container, affinities, admission, allocation)
                 : std::nullopt;
    }
    const Affinity affinity = affinities.of(resource_);
    const NodeSet nodes = admission.machine.ids_of(affinity.nodes);
    // Before the call: one that times out may still have had its effect.
    allocation.plugins.push_back(resource_);
    const auto result = admission.plugins->allocate(
        request(container, admission),
        {.nodes = {nodes.begin(), nodes.end()}, .preferred = affinity.preferred});
    absl::Status status = result.status();
    if (status.ok() && resource_ == kCpuResource)
      status = take_cpus(result->cpus, admission, allocation);
    if (status.ok() && (resource_ == kCpuResource || resource_ == kMemoryResource))
      status = take_mems(result->mems, container, admission, allocation);
    if (status.ok()) status = take_environment(result->environment, allocation);
    return status.ok() ? MaybeRefusal() : failure(status);
  }

 private:
  [[nodiscard]] PluginRequest request(const ContainerSpec& container,
                                      const Admission& admission) const {
    PluginRequest asked{.resource = resource_, .pod = admission.pod, .container = container};
    const CpuSet free = admission.state.grantable_cpus(admission.machine);
    for (const Machine::Node& node : admission.machine.nodes)
      asked.free_cpus[node.id] = node.cpus & free;
    return asked;
  }

  [[nodiscard]] Refusal failure(const absl::Status& status) const {
    return {kPluginError, fmt::format("was not placed by the plugin for {}: {}", resource_,
                                      printable(message_of(status).substr(0, 500)))};
  }

  std::string resource_;
};

}  // namespace

MaybeRefusal place_externally(const ContainerSpec& container, const Treatment& treatment,
                              Admission& admission, Allocation& allocation) {
  const StaticDevices devices(false);
  const StaticCpu cpus({});
  const std::vector<PluginPolicy> plugins(treatment.external.begin(), treatment.external.end());
  std::vector<const ResourcePolicy*> resources = {&devices};
  if (std::ranges::count(treatment.external, kCpuResource) == 0) resources.push_back(&cpus);
  for (const PluginPolicy& plugin : plugins) resources.push_back(&plugin);
  using enum TopologyPolicy::Kind;
  return place_by_hints({.kind = treatment.align == Align::kNone ? kBestEffort : kSingleNumaNode},
                        resources, container, admission, allocation);
}

}  // namespace berth::qrm
