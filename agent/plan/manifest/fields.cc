#include "agent/plan/manifest/fields.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace berth {

Fields::Fields(YamlFile& file, const Entry& mapping, const Names& valid)
    : file_(&file), mark_(mapping.mark) {
  file.for_each_key(mapping, valid,
                    [&](const Entry& entry) { entries_.emplace(entry.key, entry); });
}

Fields::Entry Fields::operator[](const std::string& key) const {
  const auto found = entries_.find(key);
  return found != entries_.end() ? found->second : Entry{.key = key, .mark = mark_};
}

std::vector<std::string> Fields::keys() const {
  std::vector<const Entry*> written;
  written.reserve(entries_.size());
  for (const auto& [key, entry] : entries_) written.push_back(&entry);
  std::ranges::sort(written, {}, [](const Entry* entry) { return entry->mark.pos; });
  std::vector<std::string> keys;
  keys.reserve(written.size());
  for (const Entry* entry : written) keys.push_back(entry->key);
  return keys;
}

std::string Fields::place() const { return fmt::format("{}:{}", file_->name(), mark_.line + 1); }

Fields Fields::at(const std::string& key, const Names& valid) const {
  return {*file_, (*this)[key], valid};
}

std::vector<Fields> Fields::items(const std::string& key) const {
  std::vector<Fields> list;
  file_->for_each_item((*this)[key], [&](const Entry& item) { list.emplace_back(*file_, item); });
  return list;
}

std::string Fields::text(const std::string& key, const std::string& otherwise) const {
  const std::string given = has(key) ? printable(file_->scalar((*this)[key]).value_or("")) : "";
  return given.empty() ? otherwise : given;
}

std::string Fields::choice(const std::string& key, const Names& choices,
                           const std::string& otherwise) const {
  std::string given = text(key, otherwise);
  if (given != otherwise && std::ranges::count(choices, given) == 0)
    complain(key, unknown_name(key, given, choices));
  return given;
}

Labels Fields::texts(const std::string& key) const {
  const Fields mapping = at(key);
  Labels texts;
  for (const auto& [name, entry] : mapping.entries_) texts[printable(name)] = mapping.text(name);
  return texts;
}

std::size_t Fields::count(const std::string& key, std::size_t otherwise) const {
  if (!has(key)) return otherwise;
  // Helm writes some whole numbers as 3.0 or 1e+06, and kubectl takes them.
  const auto number = (*this)[key].value.as<double>(-1);
  if (number >= 0 && number <= INT32_MAX && number == std::floor(number))
    return static_cast<std::size_t>(number);
  complain(key, fmt::format("{}: '{}' is not a whole number from 0 to {}", key, excerpt(text(key)),
                            INT32_MAX));
  return otherwise;
}

bool Fields::flag(const std::string& key) const {
  const auto value = parse_bool(text(key, "false"));
  return file_->check((*this)[key], value.status()) && *value;
}

void Fields::complain(const std::string& what) const { file_->complain({.mark = mark_}, what); }

void Fields::complain(const std::string& key, const std::string& what) const {
  file_->complain((*this)[key], what);
}

void Fields::refuse_misspelt_keys() const {
  for (const auto& [key, entry] : entries_) {
    for (const std::string_view name :
         {"resources", "initContainers", "replicas", "restartPolicy", "annotations", "parallelism",
          "nodeSelector", "affinity", "tolerations", "hostNetwork", "resourceClaims"}) {
      // A container's "resource" gets a message of its own.
      if (key != "resource" && is_misspelling(key, name))
        file_->complain(entry, unknown_name("key", key, {name}));
    }
  }
}

}  // namespace berth
