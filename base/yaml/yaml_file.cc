#include "base/yaml/yaml_file.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/eventhandler.h>

#include <algorithm>
#include <map>
#include <set>
#include <sstream>

#include "base/status.h"
#include "base/text.h"
#include "base/units.h"

namespace berth {
namespace {

constexpr std::size_t kMostMistakes = 20;
constexpr std::size_t kMostItems = 10'000;
// Even an empty document takes yaml-cpp 700 bytes.
constexpr std::size_t kMostDocuments = 50'000;
constexpr std::size_t kMostExpandedBytes = 32 * kMiB;

// Thrown for valid YAML that exceeds one of Berth's limits.
struct Excess : YAML::Exception {
  using YAML::Exception::Exception;
};

std::string about(const YamlFile::Entry& entry, const std::string& what) {
  return entry.key.empty() ? what : excerpt(entry.key) + ": " + what;
}

// Names a cause of a syntax error that an editor does not show and yaml-cpp does not mention.
std::string unseen_cause(std::string_view text) {
  int number = 0;
  for (const std::string_view line : split(text, '\n')) {
    ++number;
    if (line.substr(0, line.find_first_not_of(" \t")).find('\t') != std::string_view::npos)
      return fmt::format("; line {} is indented with a tab", number);
    if (line.find("\u00a0") != std::string_view::npos)
      return fmt::format("; line {} has a no-break space", number);
  }
  return "";
}

std::string too_many(std::size_t most_values) {
  return fmt::format("more than {} values, counting keys and what aliases stand for", most_values);
}

// yaml-cpp takes hundreds of bytes for a value or a token, which can be written in one or two. Real
// files are far less dense, so this keeps memory in proportion to the text.
std::size_t most_for_size(std::size_t bytes, std::size_t bytes_for_each) {
  return kMostValuesInAgent + (bytes / bytes_for_each);
}

constexpr const char* kTooDense = "has too many values for its size";

// Refuses a text before it is built: a few aliases can stand for billions of values.
class Sizer : public YAML::EventHandler {
 public:
  Sizer(std::size_t most_values, std::size_t bytes)
      : most_values_(most_values), most_written_(most_for_size(bytes, 6)) {}

  // Given a stray comma, yaml-cpp 0.7 yields empty documents for ever.
  void OnDocumentStart(const YAML::Mark& mark) override {
    if (std::exchange(document_, mark.pos) == mark.pos)
      throw YAML::ParserException(mark, "a stray character");
    if (++documents_ > kMostDocuments)
      throw Excess(mark, fmt::format("more than {} documents", kMostDocuments));
    anchors_.clear();
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    OnScalar(mark, "", anchor, "");
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (!anchors_.contains(anchor))
      throw Excess(mark, "an alias is inside the value that it names");
    add(mark, anchors_.at(anchor));
  }
  void OnScalar(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                const std::string& text) override {
    add(mark, anchors_[anchor] = {.values = 1, .bytes = text.size()});
    count_written(mark);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    open(mark, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    open(mark, anchor);
  }
  void OnMapEnd() override { close(); }

 private:
  struct Size {
    std::size_t values = 0;
    std::size_t bytes = 0;
  };

  void add(const YAML::Mark& mark, Size size) {
    total_.values += size.values;
    total_.bytes += size.bytes;
    if (total_.values > most_values_) throw Excess(mark, too_many(most_values_));
    if (total_.bytes > kMostExpandedBytes)
      throw Excess(mark, "its aliases stand for more than " + format_bytes(kMostExpandedBytes));
  }
  void open(const YAML::Mark& mark, YAML::anchor_t anchor) {
    open_.emplace_back(anchor, total_);
    add(mark, {.values = 1});
    count_written(mark);
  }
  void count_written(const YAML::Mark& mark) {
    if (++written_ > most_written_) throw Excess(mark, kTooDense);
  }
  void close() {
    const auto [anchor, before] = open_.back();
    open_.pop_back();
    anchors_[anchor] = {.values = total_.values - before.values,
                        .bytes = total_.bytes - before.bytes};
  }

  std::size_t most_values_;
  std::size_t most_written_;
  std::size_t written_ = 0;  // Values that are not aliases.
  int document_ = -1;
  std::size_t documents_ = 0;
  Size total_;
  std::vector<std::pair<YAML::anchor_t, Size>> open_;  // With the total before each.
  std::map<YAML::anchor_t, Size> anchors_;
};

// JSON escapes a character above U+FFFF as a surrogate pair, which YAML lacks and yaml-cpp refuses.
// This gives YAML's escape for it. Half a pair becomes U+FFFD, as in Go.
std::string join_surrogates(std::string_view text) {
  constexpr std::size_t kLength = 6;  // Of "\uD83D".
  const auto unit_at = [&](std::size_t at) -> unsigned {
    if (at + kLength > text.size() || text.substr(at, 2) != "\\u") return 0;
    return parse_number<unsigned>(text.substr(at + 2, 4), 16).value_or(0);
  };
  const auto is_high = [](unsigned unit) { return unit >= 0xd800 && unit < 0xdc00; };
  const auto is_low = [](unsigned unit) { return unit >= 0xdc00 && unit < 0xe000; };
  std::string joined;
  for (std::size_t at = 0; at < text.size();) {
    const unsigned unit = text[at] == '\\' ? unit_at(at) : 0;
    if (is_high(unit) && is_low(unit_at(at + kLength))) {
      joined += fmt::format("\\U{:08x}",
                            0x10000 + ((unit - 0xd800) << 10U) + unit_at(at + kLength) - 0xdc00);
      at += 2 * kLength;
    } else if (is_high(unit) || is_low(unit)) {
      joined += "\\ufffd";
      at += kLength;
    } else {
      // An escaped backslash starts no escape.
      const std::size_t length = text[at] == '\\' ? 2 : text.find('\\', at) - at;
      joined += text.substr(at, length);
      at += std::min(length, text.size() - at);
    }
  }
  return joined;
}

}  // namespace

std::vector<YAML::Node> load_documents(const std::string& given, std::size_t most_values) {
  const std::string text = join_surrogates(given);
  // yaml-cpp holds all the tokens between brackets before it reports the first value.
  const auto marks = std::ranges::count_if(text, [](char c) {
    return std::string_view(",[]{}:?&*!\"'").find(c) != std::string_view::npos;
  });
  if (static_cast<std::size_t>(marks) > 4 * most_values) throw Excess({}, too_many(most_values));
  const auto separators =
      std::ranges::count_if(text, [](char c) { return c == ',' || c == '[' || c == '{'; });
  if (static_cast<std::size_t>(separators) > most_for_size(text.size(), 6))
    throw Excess({}, separators > static_cast<std::ptrdiff_t>(most_values) ? too_many(most_values)
                                                                           : kTooDense);
  {
    std::istringstream stream(text);
    YAML::Parser parser(stream);
    Sizer sizer(most_values, text.size());
    while (parser.HandleNextDocument(sizer)) {
    }
  }
  return YAML::LoadAll(text);
}

void YamlFile::for_each_document(const std::string& text, const Visit& visit,
                                 std::size_t most_values) {
  try {
    for (const YAML::Node& document : load_documents(text, most_values)) {
      if (!document.IsNull()) visit({.mark = document.Mark(), .value = document});
    }
  } catch (const YAML::DeepRecursion& error) {
    complain({.mark = error.mark}, "nested too deeply");
  } catch (const Excess& error) {
    complain({.mark = error.mark}, error.msg);
  } catch (const YAML::Exception& error) {
    complain({.mark = error.mark}, "not valid YAML: " + error.msg + unseen_cause(text));
  }
}

// A mapping's own keys beat merged ones, and earlier merged ones later ones.
void YamlFile::collect(const Entry& mapping, int depth, std::vector<Entry>& entries) {
  constexpr int kDeepestMerge = 16;
  if (!mapping.value.IsMap() || depth > kDeepestMerge) {
    complain(mapping, "<<: expected the alias of a mapping, with merges up to 16 deep");
    return;
  }
  std::map<std::string, std::size_t> positions;
  std::vector<Entry> merges;
  for (const auto& pair : mapping.value) {
    const Entry entry{.key = pair.first.Scalar(), .mark = pair.first.Mark(), .value = pair.second};

    if (entry.key == "<<") {
      merges.push_back(entry);
    } else if (positions.try_emplace(entry.key, entries.size()).second) {
      entries.push_back(entry);
    } else if (repeated_keys_ == RepeatedKeys::kKeepLast) {
      Entry& earlier = entries[positions.at(entry.key)];
      earlier.mark = entry.mark;
      earlier.value.reset(entry.value);  // Assigning would change the document.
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
      visit({.key = list.key, .mark = item.IsNull() ? list.mark : item.Mark(), .value = item});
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

Pattern YamlFile::pattern(const Entry& entry) {
  const std::vector<std::string> options = scalars(entry);
  if (options.empty() && !entry.value.IsMap())
    complain(entry, about(entry, "expected an RE2 expression, or a list of them"));
  if (instructions_left_ < 0) return {};
  const auto compiled = Pattern::compile(fmt::format("{}", fmt::join(options, "|")));
  instructions_left_ -= compiled.ok() ? compiled->size() : Pattern::kMostRepeated;
  if (instructions_left_ < 0) complain(entry, "the file's patterns are too large together");
  return check(entry, compiled.status()) ? *compiled : Pattern();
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
