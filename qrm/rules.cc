#include "qrm/rules.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/status.h"
#include "base/text.h"

namespace berth::qrm {
namespace {

// A value that a pod requests through an annotation.
struct AnnotationValue {
  std::string annotation;
  std::string text;
  bool malformed = false;
};

using Asks = std::map<std::string, AnnotationValue, std::less<>>;

void read_katalyst(const Labels& annotations, Asks& asks) {
  const auto name_of_key = [](std::string_view key) {
    return std::string(kKatalystPrefix) + std::string(key);
  };
  if (const auto level = annotations.find(name_of_key("qos_level")); level != annotations.end())
    asks["class"] = {level->first, level->second};
  // Both enhancements are JSON objects of strings.
  const auto field = [&](std::string_view enhancement,
                         const char* key) -> std::optional<AnnotationValue> {
    const auto found = annotations.find(name_of_key(enhancement));
    if (found == annotations.end()) return std::nullopt;
    constexpr std::size_t kLongest = 8192;
    const auto object = nlohmann::json::parse(found->second.size() <= kLongest ? found->second : "",
                                              nullptr, false);
    if (object.is_object() && !object.contains(key)) return std::nullopt;
    if (!object.is_object() || !object.at(key).is_string())
      return AnnotationValue{.annotation = found->first, .malformed = true};
    return AnnotationValue{.annotation = found->first, .text = object.at(key).get<std::string>()};
  };
  if (const auto pool = field("cpu_enhancement", "cpuset_pool")) asks["pool"] = *pool;
  const auto binding = field("memory_enhancement", "numa_binding");
  if (!binding || (!binding->malformed && binding->text != "true")) return;
  const auto exclusive = field("memory_enhancement", "numa_exclusive");
  if (exclusive && exclusive->text == "true") {
    asks["whole_nodes"] = *exclusive;
  } else {
    asks["align"] = {
        .annotation = binding->annotation, .text = "numa", .malformed = binding->malformed};
  }
}

// berth.dev/KEY.CONTAINER beats berth.dev/KEY, which beats Katalyst's.
Asks read_asks(const PodSpec& pod, const ContainerSpec& container,
               std::vector<std::string>& unknown) {
  Asks asks;
  read_katalyst(pod.annotations, asks);
  std::map<std::string, AnnotationValue> specific;
  for (const auto& [name, text] : pod.annotations) {
    if (!name.starts_with(kBerthPrefix)) continue;
    const std::string rest = name.substr(kBerthPrefix.size());
    std::string key = rest.substr(0, rest.find('.'));
    std::ranges::replace(key, '-', '_');
    if (std::ranges::count(askable_keys(), key) == 0) {
      unknown.push_back(excerpt(name));
    } else if (key.size() == rest.size()) {
      asks[key] = {name, text};
    } else if (rest.substr(key.size() + 1) == container.name) {
      specific[key] = {name, text};
    }
  }
  for (auto& [key, ask] : specific) asks[key] = std::move(ask);
  return asks;
}

bool selects(const Rule& rule, const PodSpec& pod, const ContainerSpec& container) {
  return rule.namespace_name.matches(pod.ref.namespace_name) && rule.pod.matches(pod.ref.name) &&
         rule.container.matches(container.name) && rule.qos.matches(name_of(pod.qos())) &&
         matches(rule.labels, pod.labels);
}

}  // namespace

bool matches(const LabelPatterns& patterns, const Labels& labels) {
  return std::ranges::all_of(patterns, [&](const auto& wanted) {
    const auto found = labels.find(wanted.first);
    return found != labels.end() && wanted.second.matches(found->second);
  });
}

std::string Rule::title() const {
  return name.empty() ? fmt::format("the rule at line {}", line) : "rule " + name;
}

RuleResult apply_rules(const std::vector<Rule>& rules, const PodSpec& pod,
                       const ContainerSpec& container) {
  RuleResult rule_result;
  const auto rule =
      std::ranges::find_if(rules, [&](const Rule& one) { return selects(one, pod, container); });
  if (rule != rules.end()) rule_result = {.treatment = rule->treatment, .rule = &*rule};
  for (const auto& [key, ask] : read_asks(pod, container, rule_result.ignored)) {
    const bool allowed = rule_result.rule != nullptr && rule->allow.contains(key) &&
                         (ask.malformed || rule->allow.at(key).matches(trim(ask.text)));
    if (!allowed) {
      if (std::ranges::count(rule_result.ignored, ask.annotation) == 0)
        rule_result.ignored.push_back(ask.annotation);
      continue;
    }
    const absl::Status status =
        ask.malformed ? absl::InvalidArgumentError("expected a JSON object of strings")
                      : set_key(key, std::string(trim(ask.text)), rule_result.treatment);
    rule_result.status.Update(with_context(status, "annotation " + ask.annotation));
  }
  return rule_result;
}

}  // namespace berth::qrm
