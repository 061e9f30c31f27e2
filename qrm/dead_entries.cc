// Finds the sections and rules that earlier ones shadow.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <span>

#include "base/text.h"
#include "qrm/section.h"

namespace berth::qrm {
namespace {

constexpr std::string_view kSpecial = "\\.+*?()|[]{}^$";

// The text that an expression stands for, if it is just that.
std::optional<std::string> literal_of(std::string_view expression) {
  std::string text;
  for (std::size_t i = 0; i < expression.size(); ++i) {
    const bool escaped = expression[i] == '\\' && i + 1 < expression.size() &&
                         std::string_view(".-/").find(expression[i + 1]) != std::string_view::npos;
    if (!escaped && kSpecial.find(expression[i]) != std::string_view::npos) return std::nullopt;
    text += expression[escaped ? ++i : i];
  }
  return text;
}

// The alternatives of "a|b" and "^(a|b)$". Anything with more brackets is one.
std::vector<std::string> alternatives(const Pattern& pattern) {
  const std::string whole = pattern.expression();
  std::string_view text = whole;
  if (text.starts_with('^') && text.ends_with('$') && !text.ends_with("\\$") &&
      text.find_first_of("^$", 1) == text.size() - 1)
    text = text.substr(1, text.size() - 2);
  if (text.starts_with('(') && text.ends_with(')') && !text.starts_with("(?") &&
      text.find_first_of("()", 1) == text.size() - 1)
    text = text.substr(1, text.size() - 2);
  if (text.find_first_of("([") != std::string_view::npos ||
      text.find("\\|") != std::string_view::npos)
    return {std::string(text)};
  const std::vector<std::string_view> parts = split(text, '|');
  return {parts.begin(), parts.end()};
}

// Whether `wide` is sure to match all that `narrow` does.
bool covers(const Pattern& wide, const Pattern& narrow) {
  const std::vector<std::string> options = alternatives(wide);
  return std::ranges::all_of(alternatives(narrow), [&](const std::string& part) {
    if (const auto text = literal_of(part)) return wide.matches(*text);
    return std::ranges::any_of(options, [&](const std::string& option) {
      if (option == part || option == ".*") return true;
      const std::string prefix = option.substr(0, option.size() - 2);
      return option.ends_with(".*") && literal_of(prefix) && part.starts_with(prefix) &&
             part.find('|') == std::string::npos &&
             std::string_view("*?{").find(part[prefix.size()]) == std::string_view::npos;
    });
  });
}

bool covers(const LabelPatterns& wide, const LabelPatterns& narrow) {
  return std::ranges::all_of(wide, [&](const auto& label) {
    return narrow.contains(label.first) && covers(label.second, narrow.at(label.first));
  });
}

std::vector<QosClass> classes_of(const Rule& rule) {
  std::vector<QosClass> classes = {QosClass::kGuaranteed, QosClass::kBurstable,
                                   QosClass::kBestEffort};
  std::erase_if(classes, [&](QosClass qos) { return !rule.qos.matches(name_of(qos)); });
  return classes;
}

// Whether it is only literals, none of which Kubernetes would take for a name.
bool names_nothing(const Pattern& pattern) {
  return std::ranges::all_of(alternatives(pattern), [](const std::string& part) {
    const auto text = literal_of(part);
    return text &&
           (text->empty() ||
            text->find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-.") != std::string::npos);
  });
}

std::string why_dead(const Rule& rule, std::span<const Rule> earlier) {
  std::vector<QosClass> left = classes_of(rule);
  if (left.empty()) return "its qos matches none of Guaranteed, Burstable and BestEffort";
  for (const auto& [key, pattern] : {std::pair("namespace", &rule.namespace_name),
                                     {"pod", &rule.pod},
                                     {"container", &rule.container}}) {
    if (names_nothing(*pattern))
      return fmt::format("no {} can be named '{}'", key, excerpt(pattern->expression()));
  }
  std::vector<std::string> takers;
  for (const Rule& other : earlier) {
    if (!covers(other.namespace_name, rule.namespace_name) || !covers(other.pod, rule.pod) ||
        !covers(other.container, rule.container) || !covers(other.labels, rule.labels))
      continue;
    if (std::erase_if(left, [&](QosClass qos) { return other.qos.matches(name_of(qos)); }) > 0)
      takers.push_back(other.title());
    if (left.empty())
      return fmt::format("all that it matches goes to {} first", fmt::join(takers, " or "));
  }
  return "";
}

bool covers(const Section& wide, const Section& narrow) {
  return covers(wide.node_name, narrow.node_name) && covers(wide.node_labels, narrow.node_labels) &&
         (!wide.gpu_product ||
          (narrow.gpu_product && covers(*wide.gpu_product, *narrow.gpu_product)));
}

}  // namespace

std::vector<DeadEntry> find_dead_entries(const std::vector<Section>& sections) {
  // Each entry is compared with all before it, and the agent's loop waits meanwhile.
  std::ptrdiff_t comparisons_left = 100'000;
  std::vector<DeadEntry> dead;
  for (auto section = sections.begin(); section != sections.end(); ++section) {
    comparisons_left -= section - sections.begin();
    if (comparisons_left < 0) break;
    const auto taker = std::find_if(sections.begin(), section,
                                    [&](const Section& other) { return covers(other, *section); });
    if (taker != section)
      dead.push_back(
          {section->line,
           fmt::format("this section can never apply: all its nodes go to the one at line {} first",
                       taker->line)});
    for (std::ptrdiff_t i = 0; i < std::ssize(section->rules) && (comparisons_left -= i) >= 0;
         ++i) {
      const std::string why = why_dead(section->rules[i], std::span(section->rules).first(i));
      if (!why.empty())
        dead.push_back({section->rules[i].line, "this rule can never match: " + why});
    }
  }
  return dead;
}

}  // namespace berth::qrm
