#include "agent/publish/kept_labels.h"

#include <fmt/format.h>

#include "providers/os/files.h"

namespace berth::publish {
namespace {

constexpr std::string_view kFormat = "berth-node-labels 1\n";

}  // namespace

std::optional<Labels> read_kept_labels(const std::string& state_dir) {
  const std::string text = read_file(kept_labels_path(state_dir)).value_or("");
  if (!text.starts_with(kFormat)) return std::nullopt;
  Labels labels;
  for (const std::string_view line : words(std::string_view(text).substr(kFormat.size()))) {
    const std::size_t equals = line.find('=');
    if (equals == std::string_view::npos) return std::nullopt;
    labels.emplace(line.substr(0, equals), line.substr(equals + 1));
  }
  return labels;
}

absl::Status keep_labels(const std::string& state_dir, const Labels& labels) {
  std::string text(kFormat);
  for (const auto& [key, value] : labels) text += fmt::format("{}={}\n", key, value);
  return write_file(kept_labels_path(state_dir), text, Durability::kSynced);
}

}  // namespace berth::publish
