#include "providers/yaml/yaml_file.h"

#include <fmt/format.h>
#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/eventhandler.h>

#include <algorithm>
#include <numeric>
#include <set>
#include <sstream>

#include "model/status.h"
#include "model/text.h"

namespace berth {
namespace {

constexpr std::size_t kMostMistakes = 20;
constexpr std::size_t kMostItems = 10'000;

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

std::string about(const YamlFile::Entry& entry, const std::string& what) {
  return entry.key.empty() ? what : excerpt(entry.key) + ": " + what;
}

// Counts documents. Given a stray comma, yaml-cpp 0.7 yields empty ones for ever.
class DocumentCounter : public YAML::EventHandler {
 public:
  void OnDocumentStart(const YAML::Mark& mark) override {
    if (std::exchange(last_, mark.pos) == mark.pos)
      throw YAML::ParserException(mark, "a stray character");
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark&, YAML::anchor_t) override {}
  void OnAlias(const YAML::Mark&, YAML::anchor_t) override {}
  void OnScalar(const YAML::Mark&, const std::string&, YAML::anchor_t,
                const std::string&) override {}
  void OnSequenceStart(const YAML::Mark&, const std::string&, YAML::anchor_t,
                       YAML::EmitterStyle::value) override {}
  void OnSequenceEnd() override {}
  void OnMapStart(const YAML::Mark&, const std::string&, YAML::anchor_t,
                  YAML::EmitterStyle::value) override {}
  void OnMapEnd() override {}

 private:
  int last_ = -1;
};

}  // namespace

std::vector<YAML::Node> load_documents(const std::string& text) {
  std::istringstream stream(text);
  YAML::Parser parser(stream);
  DocumentCounter counter;
  while (parser.HandleNextDocument(counter)) {
  }
  return YAML::LoadAll(text);
}

bool is_misspelling(const std::string& given, std::string_view name) {
  return given != name && edit_distance(lower_case(excerpt(given)), lower_case(name)) <= 2;
}

std::string unknown_name(std::string_view what, const std::string& given, const Names& valid) {
  const std::string lower = lower_case(excerpt(given));
  // A name that holds what was typed beats one that merely has the same length.
  const std::string_view nearest = std::ranges::min(valid, {}, [&](std::string_view name) {
    return std::pair(name.find(lower) == std::string_view::npos, edit_distance(lower, name));
  });
  return fmt::format("unknown {} '{}'; did you mean '{}'?", what, excerpt(given), nearest);
}

void YamlFile::for_each_document(const std::string& text, const Visit& visit) {
  try {
    for (const YAML::Node& document : load_documents(text)) {
      if (!document.IsNull()) visit({.mark = document.Mark(), .value = document});
    }
  } catch (const YAML::DeepRecursion& error) {
    complain({.mark = error.mark}, "nested too deeply");
  } catch (const YAML::Exception& error) {
    complain({.mark = error.mark}, "not valid YAML: " + error.msg);
  }
}

bool YamlFile::spend(const Entry& where) {
  if (values_left_ == 0) complain(where, "more than a million values, counting those of aliases");
  values_left_ = std::max(values_left_ - 1, -1);
  return values_left_ >= 0;
}

// A mapping's own keys beat merged ones, and earlier merged ones later ones.
void YamlFile::collect(const Entry& mapping, int depth, std::vector<Entry>& entries) {
  constexpr int kDeepestMerge = 16;
  if (!mapping.value.IsMap() || depth > kDeepestMerge) {
    complain(mapping, "<<: expected the alias of a mapping that does not merge itself");
    return;
  }
  std::set<std::string> seen;
  std::vector<Entry> merges;
  for (const auto& pair : mapping.value) {
    const Entry entry{.key = pair.first.Scalar(), .mark = pair.first.Mark(), .value = pair.second};
    if (!spend(entry)) return;
    if (entry.key == "<<") {
      merges.push_back(entry);
    } else if (seen.insert(entry.key).second) {
      entries.push_back(entry);
    } else {
      complain(entry, excerpt(entry.key) + " is set twice");
    }
  }
  for (const Entry& merge : merges) {
    const Visit add = [&](const Entry& source) { collect(source, depth + 1, entries); };
    if (merge.value.IsSequence())
      for_each_item(merge, add);
    else
      add(merge);
  }
}

void YamlFile::for_each_key(const Entry& mapping, const Names& valid, const Visit& visit) {
  if (mapping.value.IsNull()) return;
  if (!mapping.value.IsMap()) {
    complain(mapping,
             about(mapping,
                   "expected keys with values" +
                       (valid.empty() ? "" : fmt::format(", such as '{}: ...'", valid.front()))));
    return;
  }
  std::vector<Entry> entries;
  collect(mapping, 0, entries);
  std::set<std::string_view> seen;
  for (const Entry& entry : entries) {
    if (!seen.insert(entry.key).second) continue;
    if (valid.empty() || std::ranges::count(valid, entry.key) > 0)
      visit(entry);
    else
      complain(entry, unknown_name("key", entry.key, valid));
  }
}

void YamlFile::for_each_item(const Entry& list, const Visit& visit) {
  if (list.value.IsNull()) return;
  if (!list.value.IsSequence()) {
    complain(list, about(list, "expected a list"));
  } else if (list.value.size() > kMostItems) {
    complain(list, about(list, fmt::format("more than {} items", kMostItems)));
  } else {
    for (const YAML::Node& item : list.value) {
      const Entry entry{
          .key = list.key, .mark = item.IsNull() ? list.mark : item.Mark(), .value = item};
      if (spend(entry)) visit(entry);
    }
  }
}

std::optional<std::string> YamlFile::scalar(const Entry& entry) {
  if (entry.value.IsScalar()) return entry.value.Scalar();
  complain(entry, about(entry, "expected one value"));
  return std::nullopt;
}

std::vector<std::string> YamlFile::scalars(const Entry& entry) {
  if (entry.value.IsScalar()) return {entry.value.Scalar()};
  std::vector<std::string> texts;
  for_each_item(entry, [&](const Entry& item) {
    if (auto text = scalar(item)) texts.push_back(*std::move(text));
  });
  return texts;
}

void YamlFile::complain(const Entry& where, const std::string& what) {
  const std::string mistake = fmt::format("{}:{}: {}", name_, where.line(), printable(what));
  if (mistakes_.size() < kMostMistakes && std::ranges::count(mistakes_, mistake) == 0)
    mistakes_.push_back(mistake);
}

bool YamlFile::check(const Entry& where, const absl::Status& status) {
  if (!status.ok()) complain(where, about(where, message_of(status)));
  return status.ok();
}

absl::Status YamlFile::result() const {
  if (mistakes_.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(fmt::format("{}", fmt::join(mistakes_, "\n")));
}

}  // namespace berth
