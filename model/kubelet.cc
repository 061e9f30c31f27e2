#include "model/kubelet.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "base/text.h"

namespace berth {
namespace {

// Empty if the option is not set.
std::string_view option_in(const std::optional<PolicyOptions>& options, std::string_view name) {
  if (!options) return {};
  const auto found = options->find(name);
  return found == options->end() ? std::string_view() : found->second;
}

Quantity quantity_in(const std::optional<PolicyOptions>& amounts, std::string_view resource) {
  return Quantity::parse(option_in(amounts, resource)).value_or(Quantity());
}

}  // namespace

absl::StatusOr<Quantity> parse_threshold(std::string_view text, std::uint64_t capacity) {
  if (!text.ends_with('%')) return Quantity::parse(text);
  // The kubelet takes this for "no threshold".
  if (text == "100%") return Quantity();
  // It works in 32-bit floats, and reservedMemory must match its result to the byte.
  float percent = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size() - 1, percent);
  if (error != std::errc() || end != &text.back() || !(percent >= 0) || percent > 100)
    return absl::InvalidArgumentError(
        fmt::format("'{}' is not a percentage from 0% to 100%", excerpt(text)));
  return Quantity(static_cast<std::uint64_t>(static_cast<double>(capacity) *
                                             static_cast<double>(percent / 100)));
}

std::optional<int> KubeletSettings::minor_version() const {
  if (!version) return std::nullopt;
  const std::vector<std::string_view> parts = split(*version, '.');
  return parts.size() < 2 ? std::nullopt : parse_number<int>(parts[1]);
}

bool KubeletSettings::has_cpu_option(std::string_view name) const {
  return parse_bool(option_in(cpu_options, name)).value_or(false);
}

std::optional<bool> KubeletSettings::feature_gate(std::string_view name) const {
  const auto value = parse_bool(option_in(feature_gates, name));
  return value.ok() ? std::optional(*value) : std::nullopt;
}

Quantity KubeletSettings::reserved_amount(std::string_view resource) const {
  return quantity_in(system_reserved, resource) + quantity_in(kube_reserved, resource);
}

Quantity KubeletSettings::reserved_on(int node, std::string_view resource) const {
  if (!reserved_memory || !reserved_memory->contains(node)) return {};
  return quantity_in(reserved_memory->at(node), resource);
}

Quantity KubeletSettings::eviction_threshold(std::uint64_t capacity) const {
  std::string_view text = option_in(eviction_hard, kMemorySignal);
  // Setting any one signal drops the defaults of the others.
  if (text.empty() &&
      (!eviction_hard || parse_bool(merges_eviction_defaults.value_or("")).value_or(false)))
    text = kDefaultEvictionThreshold;
  return parse_threshold(text, capacity).value_or(Quantity());
}

CpuSet CpuCheckpoint::assigned_cpus() const {
  CpuSet assigned;
  for (const auto& [uid, cpus] : pod_entries) assigned |= cpus;
  for (const auto& [uid, containers] : entries) {
    for (const auto& [name, cpus] : containers) assigned |= cpus;
  }
  return assigned;
}

std::vector<NodeSet> MemoryCheckpoint::groups() const {
  std::vector<NodeSet> found;
  for (const auto& [id, node] : nodes) {
    if (node.group.size() > 1 && std::ranges::count(found, node.group) == 0)
      found.push_back(node.group);
  }
  return found;
}

}  // namespace berth
