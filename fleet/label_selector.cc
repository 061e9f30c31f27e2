#include "fleet/label_selector.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

#include "agent/plan/node_match.h"
#include "base/text.h"

namespace berth::fleet {
namespace {

const char* operator_named(std::string_view sign, bool is_negated) {
  if (sign.empty()) return is_negated ? "DoesNotExist" : "Exists";
  if (sign == "!=" || sign == "notin") return "NotIn";
  if (sign == "<") return "Lt";
  return sign == ">" ? "Gt" : "In";
}

}  // namespace

absl::StatusOr<v1::NodeSelectorTerm> parse_label_selector(std::string_view text) {
  constexpr std::size_t kLongestSelector = 16 * kKiB;
  // A key, and then nothing, a sign with a value, or a word with a list. A comma leads to the next.
  static const RE2 kRequirement(
      R"(\s*(!?)\s*([\w./-]+)(?:\s*(==?|!=|<|>)\s*([\w.-]*)|\s+(in|notin)\s*\(([\w.,\s-]*)\))?\s*(,|$))");
  if (text.size() > kLongestSelector)
    return absl::InvalidArgumentError("the selector is longer than 16Ki");
  v1::NodeSelectorTerm selector;
  text = trim(text);
  re2::StringPiece rest(text.data(), text.size());
  for (std::string comma = text.empty() ? "" : ","; !comma.empty();) {
    std::string negation;
    std::string key;
    std::string sign;
    std::string value;
    std::string word;
    std::string list;
    if (!RE2::Consume(&rest, kRequirement, &negation, &key, &sign, &value, &word, &list, &comma) ||
        (!negation.empty() && !(sign + word).empty()))
      return absl::InvalidArgumentError(fmt::format(
          "'{}' is not a label selector such as pool=gpu,zone in (a,b),!spot", excerpt(text)));
    v1::NodeSelectorTerm::Requirement& requirement = *selector.add_match_expressions();
    requirement.set_key(key);
    requirement.set_operator_(operator_named(sign + word, !negation.empty()));
    for (const std::string_view one : split(word.empty() ? value : list, ','))
      requirement.add_values(std::string(trim(one)));
  }
  return selector;
}

bool selects(const v1::NodeSelectorTerm& selector, const Labels& labels) {
  return std::ranges::all_of(selector.match_expressions(), [&](const auto& requirement) {
    const auto label = labels.find(requirement.key());
    return satisfies(requirement, label != labels.end() ? &label->second : nullptr);
  });
}

}  // namespace berth::fleet
