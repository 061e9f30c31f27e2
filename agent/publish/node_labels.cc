#include "agent/publish/node_labels.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "agent/plan/profiles.h"
#include "base/text.h"

namespace berth::publish {
namespace {

bool is_alphanumeric(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; }

void set(Labels& labels, const std::string& name, std::string_view text) {
  if (std::string value = as_label_value(text); !value.empty())
    labels[std::string(kBerthPrefix) + name] = std::move(value);
}

// Sets the label only if every NUMA node has the same number.
void set_if_uniform(Labels& labels, const std::string& name, const std::map<int, int>& by_node) {
  std::set<int> numbers;
  for (const auto& [node, number] : by_node) numbers.insert(number);
  if (numbers.size() == 1) set(labels, name, std::to_string(*numbers.begin()));
}

// Of several models, the labels describe the most numerous. An integrated GPU loses a tie.
void describe_gpus(const Topology& topology, Labels& labels) {
  std::map<std::pair<int, int>, std::vector<const Device*>> by_model;
  for (const Device& device : topology.devices) {
    const Device* parent = topology.find_device(device.physical_function);
    if (device.kind == DeviceKind::kGpu && parent == nullptr)
      by_model[{device.vendor_id, device.product_id}].push_back(&device);
  }
  if (by_model.empty()) return;
  const std::vector<const Device*>& gpus =
      std::ranges::max_element(by_model, {}, [](const auto& model) {
        const Device& gpu = *model.second.front();
        return std::tuple(model.second.size(), gpu.vendor_id == kVendorNvidia,
                          gpu.gpu.memory_bytes);
      })->second;
  set(labels, "gpu.vendor", vendor_name(gpus.front()->vendor_id));
  set(labels, "gpu.product", gpus.front()->product);
  set(labels, "gpu.count", std::to_string(gpus.size()));
  if (by_model.size() > 1) set(labels, "gpu.mixed", "true");
  const Device* smallest =
      std::ranges::min(gpus, {}, [](const Device* gpu) { return gpu->gpu.memory_bytes; });
  if (const auto bytes = smallest->gpu.memory_bytes)
    set(labels, "gpu.memory", std::to_string(*bytes / kMiB));

  std::map<int, int> by_node;
  for (const Device* gpu : gpus) {
    if (gpu->nodes.size() != 1) return;
    ++by_node[gpu->nodes.first()];
  }
  set(labels, "numa.gpu-nodes", std::to_string(by_node.size()));
  set_if_uniform(labels, "numa.gpus-per-node", by_node);
}

void keep(Labels& labels, const std::string& name, const Labels& present) {
  if (const auto found = present.find(std::string(kBerthPrefix) + name); found != present.end())
    labels.insert(*found);
}

}  // namespace

std::string to_lines(const Labels& labels) {
  std::string text;
  for (const auto& [key, value] : labels) text += fmt::format("{}={}\n", key, value);
  return text;
}

Labels from_lines(std::string_view text) {
  Labels labels;
  for (const std::string_view line : split(text, '\n')) {
    if (const std::size_t equals = line.find('=');
        equals != std::string_view::npos && !line.starts_with('#'))
      labels.emplace(line.substr(0, equals), line.substr(equals + 1));
  }
  return labels;
}

std::string as_label_value(std::string_view text) {
  constexpr std::size_t kLongest = 63;
  std::string value;
  for (const char c : text.substr(0, 4 * kLongest)) {
    if (is_alphanumeric(c))
      value += c;
    else if (!value.empty() && is_alphanumeric(value.back()))
      value += c == '.' || c == '_' ? c : '-';
  }
  value.resize(std::min(value.size(), kLongest));
  if (!value.empty() && !is_alphanumeric(value.back())) value.pop_back();
  return value;
}

bool is_our_label(std::string_view key) {
  if (!key.starts_with(kBerthPrefix)) return false;
  key.remove_prefix(kBerthPrefix.size());
  return key.starts_with("gpu.") || key.starts_with("numa.") || key.starts_with("profile.") ||
         key.starts_with("profile-now.");
}

std::optional<Labels> labels_for(const NodeState& node, const Config& config,
                                 const Labels& present) {
  if (!node.has_tried(Source::kGpu) || !node.has_tried(Source::kNvml)) return std::nullopt;
  const Topology& topology = *node.view->topology;
  Labels labels;
  set(labels, "numa.nodes", std::to_string(topology.nodes.size()));
  set(labels, "numa.sockets", std::to_string(topology.sockets.size()));
  std::map<int, int> threads;
  for (const NumaNode& numa : topology.nodes) {
    if (!numa.cpus.empty()) threads[numa.id] = numa.cpus.size();
  }
  set_if_uniform(labels, "numa.threads-per-node", threads);
  describe_gpus(topology, labels);
  // While NVML fails, the facts that only NVML reports are unknown rather than false.
  const bool nvml_fails = node.find(Source::kNvml) != nullptr && !node.readings.nvml;
  if (nvml_fails && labels.contains(std::string(kBerthPrefix) + "gpu.count"))
    keep(labels, "gpu.memory", present);

  if (config.profiles.empty()) return labels;
  const auto verdicts = judge_profiles(config.profiles, node, config);
  if (!verdicts.ok() || !node.is_settled()) return std::nullopt;
  for (const qrm::ProfileVerdict& verdict : *verdicts) {
    if (verdict.answer == qrm::CanRun::kNow && verdict.reason != kNotOffered)
      set(labels, "profile-now." + verdict.name, "true");
    if (verdict.answer <= qrm::CanRun::kWhenEmpty) set(labels, "profile." + verdict.name, "true");
    if (verdict.answer == qrm::CanRun::kUnknown && nvml_fails)
      keep(labels, "profile." + verdict.name, present);
  }
  return labels;
}

}  // namespace berth::publish
