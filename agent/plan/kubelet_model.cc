#include "agent/plan/kubelet_model.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/status.h"
#include "base/text.h"
#include "model/kubelet_validation.h"
#include "providers/kubelet/settings.h"
#include "qrm/static/packing.h"

namespace berth {
namespace {

using Flags = std::map<std::string, std::string>;

bool bears_on_allocatable(const std::string& flag) {
  return flag.find("reserved") != std::string::npos || flag.find("pods") != std::string::npos ||
         flag == "eviction-hard";
}

absl::Status check_pairs(const std::string& flag, std::string_view text) {
  const char sign = flag == "eviction-hard" ? '<' : '=';
  for (const std::string_view pair : split(text, ',')) {
    const std::vector<std::string_view> sides = split(pair, sign);
    if (sides.size() != 2)
      return absl::InvalidArgumentError(
          fmt::format("'{}' is not NAME{}VALUE", excerpt(pair), sign));
    if (flag == "eviction-hard") {
      RETURN_IF_ERROR(parse_threshold(sides[1], 0).status());
    } else if (bears_on_allocatable(flag)) {
      RETURN_IF_ERROR(Quantity::parse(sides[1]).status());
    }
  }
  return absl::OkStatus();
}

// Validates a flag that the user gave. The kubelet has checked its own files, but not these flags.
absl::Status check_flag(const std::string& name, const std::string& text) {
  if (std::ranges::count(kubelet_flag_names(), name) == 0)
    return absl::InvalidArgumentError("is not a flag that bears on a plan");
  if (name == "reserved-cpus") return CpuSet::parse(text).status();
  if (name.find("pods") != std::string::npos)
    return parse_number<std::uint32_t>(text)
               ? absl::OkStatus()
               : absl::InvalidArgumentError("expected a whole number");
  if (name.ends_with("-policy") || name.ends_with("-scope") || text.empty())
    return absl::OkStatus();
  if (name != "reserved-memory") return check_pairs(name, text);
  std::set<std::pair<std::string_view, std::string_view>> given;  // Each node and type.
  for (const std::string_view part : split(text, ';')) {
    if (!parse_number<std::uint16_t>(split(part, ':')[0]))
      return absl::InvalidArgumentError("expected such as 0:memory=1Gi;1:memory=2Gi");
    RETURN_IF_ERROR(check_pairs(name, part.substr(part.find(':') + 1)));
    for (const std::string_view pair : split(part.substr(part.find(':') + 1), ',')) {
      if (!given.emplace(split(part, ':')[0], split(pair, '=')[0]).second)
        return absl::InvalidArgumentError("a kubelet would not start with one reservation twice");
    }
  }
  return absl::OkStatus();
}

absl::Status set_option(std::string name, const std::string& text, qrm::Section& section) {
  const std::string spelt = name;
  std::ranges::replace(name, '-', '_');
  const std::vector<qrm::Option>& declared = qrm::find_policy("static")->options;
  const auto option = std::ranges::find(declared, name, &qrm::Option::name);
  if (option == declared.end())
    return absl::NotFoundError(fmt::format("option '{}' is unknown to Berth", excerpt(spelt)));
  RETURN_IF_ERROR(with_context(option->check(text), spelt));
  section.options[name] = text;
  return absl::OkStatus();
}

// The first that is known of: what the user says, what the node says, and the newest that is
// modelled.
absl::Status choose_version(const std::string& given, KubeletModel& model) {
  const auto own = qrm::parse_minor_version(model.settings.version.value_or(""));
  model.version_is_assumed = given.empty() && !own.ok();
  return set_option("kubelet-version",
                    given.empty() ? fmt::format("1.{}", own.value_or(kNewestKubelet)) : given,
                    model.section);
}

// Of the CPU options, only strict-cpu-reservation shows in the checkpoint.
bool keeps_pods_off_reserved_cpus(const NodeView& view, const KubeletModel& model) {
  constexpr int kFirstWithTheOption = 32;
  const KubeletView& kubelet = view.kubelet;
  return kubelet.shared_cpus && kubelet.settings.reserved_cpus &&
         !kubelet.shared_cpus->intersects(*kubelet.settings.reserved_cpus) &&
         model.minor_version() >= kFirstWithTheOption;
}

void fill_unknown(const NodeView& view, KubeletModel& model) {
  KubeletSettings& settings = model.settings;
  if (view.allocatable) {
    const Holdings& offered = view.allocatable->holdings;
    if (!settings.cpu_policy) settings.cpu_policy = offered.cpus.empty() ? "none" : "static";
    if (!settings.memory_policy)
      settings.memory_policy = offered.memory.empty() ? "None" : "Static";
  }
  KubeletSettings defaults;
  fill_in_defaults(defaults);
  std::vector<std::string> assumed;
  for (const auto& [member, name] :
       {std::pair(&KubeletSettings::cpu_policy, "cpu-manager-policy"),
        {&KubeletSettings::memory_policy, "memory-manager-policy"},
        {&KubeletSettings::topology_policy, "topology-manager-policy"},
        {&KubeletSettings::topology_scope, "topology-manager-scope"}}) {
    if (settings.*member) continue;
    settings.*member = defaults.*member;
    assumed.push_back(fmt::format("--{}={}", name, *(settings.*member)));
  }
  if (!settings.cpu_options && settings.cpu_policy == "static") {
    const bool is_strict = keeps_pods_off_reserved_cpus(view, model);
    if (is_strict) settings.cpu_options = PolicyOptions{{"strict-cpu-reservation", "true"}};
    assumed.push_back(fmt::format("--cpu-manager-policy-options={}",
                                  is_strict ? "strict-cpu-reservation=true" : "''"));
  }
  if (!settings.topology_options && settings.topology_policy != "none")
    assumed.emplace_back("--topology-manager-policy-options=''");
  if (!assumed.empty())
    model.setting_caveats.push_back(
        fmt::format("The kubelet's settings could not all be read, so this assumes {}.",
                    fmt::join(assumed, " ")));
}

// Given only an amount, the kubelet picks the reserved CPUs by its own packing.
absl::Status pick_reserved_cpus(const NodeView& view, KubeletSettings& settings) {
  if (settings.reserved_cpus || settings.cpu_policy != "static") return absl::OkStatus();
  ASSIGN_OR_RETURN(const qrm::Machine machine, qrm::Machine::make(view.topology, {}));
  const std::uint64_t amount = settings.reserved_amount(kCpuResource).rounded_up();
  if (amount == 0 || amount > static_cast<std::uint64_t>(machine.cpus.size()))
    return absl::InvalidArgumentError(
        "a kubelet with the static CPU policy must reserve some of the CPUs; give --reserved-cpus");
  settings.reserved_cpus = qrm::pack_cpus(machine, machine.cpus, static_cast<int>(amount), {});
  return absl::OkStatus();
}

void add_state_caveats(const NodeState& node, KubeletModel& model) {
  const NodeView& view = *node.view;
  const KubeletState& state = node.readings.kubelet->state;
  std::vector<std::string> missing;
  if (!state.cpu_checkpoint && model.settings.cpu_policy == "static")
    missing.emplace_back("cpu_manager_state");
  if (!state.memory_checkpoint && model.settings.memory_policy == "Static")
    missing.emplace_back("memory_manager_state");
  if (!missing.empty())
    model.state_caveats.push_back(
        fmt::format("Without the kubelet's {}, what init containers still hold is not seen.",
                    fmt::join(missing, " and ")));
  if (!view.allocatable)
    model.state_caveats.emplace_back(
        "The kubelet does not say what is allocatable, so free devices are not seen.");
  if (view.kubelet.settling || !node.ready)
    model.state_caveats.emplace_back(
        "The kubelet is restarting or not answering, so its list may be out of date.");
}

}  // namespace

const std::vector<std::string_view>& kubelet_flag_names() {
  static const std::vector<std::string_view> names = {
      "cpu-manager-policy",     "cpu-manager-policy-options",
      "memory-manager-policy",  "topology-manager-policy",
      "topology-manager-scope", "topology-manager-policy-options",
      "reserved-cpus",          "reserved-memory",
      "system-reserved",        "kube-reserved",
      "eviction-hard",          "max-pods",
      "pods-per-core",          "feature-gates"};
  return names;
}

absl::StatusOr<KubeletModel> model_kubelet(const NodeState& node, const Flags& flags,
                                           const std::string& version) {
  const NodeView& view = *node.view;
  KubeletModel model{.section = {.policy = "static"},
                     .settings = view.kubelet.settings,
                     .is_what_if = !flags.empty(),
                     .changes_allocatable = std::ranges::any_of(
                         flags, [](const auto& flag) { return bears_on_allocatable(flag.first); })};
  KubeletSettings& settings = model.settings;
  model.lists_reserved_cpus = flags.contains("reserved-cpus")
                                  ? !flags.at("reserved-cpus").empty()
                                  : node.readings.kubelet->state.settings.reserved_cpus.has_value();
  // The kubelet's allocatable CPUs show what it runs with, even if its config was edited since.
  if (view.allocatable && !view.allocatable->holdings.cpus.empty())
    settings.reserved_cpus = view.topology->online - view.allocatable->holdings.cpus;
  // If only an amount was reserved, another amount makes the kubelet pick anew.
  if ((flags.contains("system-reserved") || flags.contains("kube-reserved")) &&
      !node.readings.kubelet->state.settings.reserved_cpus)
    settings.reserved_cpus.reset();
  for (const auto& [name, text] : flags)
    RETURN_IF_ERROR(with_context(check_flag(name, text), "--" + excerpt(name)));
  apply_kubelet_flags({flags.begin(), flags.end()}, settings);
  if (flags.contains("reserved-cpus") &&
      !view.topology->online.includes(settings.reserved_cpus.value_or(CpuSet())))
    return absl::InvalidArgumentError("--reserved-cpus: the machine has only " +
                                      name_cpus(view.topology->online));
  for (const auto& [id, amounts] :
       settings.reserved_memory.value_or(std::map<int, PolicyOptions>())) {
    if (flags.contains("reserved-memory") && view.topology->find_node(id) == nullptr)
      return absl::InvalidArgumentError(
          fmt::format("--reserved-memory: the machine has no NUMA node {}", id));
  }
  RETURN_IF_ERROR(choose_version(version, model));
  fill_unknown(view, model);
  RETURN_IF_ERROR(pick_reserved_cpus(view, settings));

  for (const auto& [name, text] : {std::pair("cpu-policy", *settings.cpu_policy),
                                   {"memory-policy", *settings.memory_policy},
                                   {"topology-policy", *settings.topology_policy},
                                   {"topology-scope", *settings.topology_scope}}) {
    RETURN_IF_ERROR(set_option(name, text, model.section));
  }
  for (const auto& [options, flag] :
       {std::pair(&settings.cpu_options, "cpu-manager-policy-options"),
        {&settings.topology_options, "topology-manager-policy-options"}}) {
    for (const auto& [name, text] : options->value_or(PolicyOptions())) {
      const absl::Status status = set_option(name, text, model.section);
      if (!status.ok() && flags.contains(flag))
        return with_context(status, fmt::format("--{}", flag));
      if (!status.ok())
        model.setting_caveats.push_back("The kubelet's " + message_of(status) + '.');
    }
  }
  add_state_caveats(node, model);
  return model;
}

}  // namespace berth
