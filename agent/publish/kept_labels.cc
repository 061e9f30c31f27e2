#include "agent/publish/kept_labels.h"

#include "agent/publish/node_labels.h"
#include "base/os/files.h"

namespace berth::publish {
namespace {

constexpr std::string_view kFormat = "berth-node-labels 1\n";

}  // namespace

std::optional<Labels> read_kept_labels(const std::string& state_dir) {
  const std::string text = read_file(kept_labels_path(state_dir)).value_or("");
  if (!text.starts_with(kFormat)) return std::nullopt;
  return from_lines(text);
}

absl::Status keep_labels(const std::string& state_dir, const Labels& labels) {
  return write_file(kept_labels_path(state_dir), std::string(kFormat) + to_lines(labels),
                    Durability::kSynced);
}

}  // namespace berth::publish
