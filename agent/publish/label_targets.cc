// The two ways for labels to reach the Node: a patch, or Node Feature Discovery's folder.

#include "agent/publish/node_labels.h"
#include "agent/publish/pacing.h"
#include "agent/publish/publish_target.h"
#include "base/os/files.h"
#include "base/status.h"

namespace berth::publish {
namespace {

// In a merge patch, null removes a key.
Json changes_to(const Json& node, const Labels& wanted) {
  Labels present = labels_of(node);
  Json changes = Json::object();
  for (const auto& [key, value] : present) {
    if (is_our_label(key) && !wanted.contains(key)) changes[key] = nullptr;
  }
  for (const auto& [key, value] : wanted) {
    if (present[key] != value) changes[key] = value;
  }
  return changes;
}

absl::StatusOr<Json> patch_labels(const Inputs& in, ApiClient& api, const Json& changes) {
  return api.patch(node_api_object(in), {{"metadata", {{"labels", changes}}}});
}

class LabelTarget final : public PublishTarget {
 public:
  absl::StatusOr<Progress> step(const Inputs& in, ApiClient& api, TimePoint now) override {
    if (!in.node_object || in.node_object->is_null()) return Progress();
    if (std::exchange(sighting_, in.node_object) != sighting_) stored_ = *sighting_;
    auto wanted = labels_for(in.node, *in.config, labels_of(stored_));
    const Json changes = wanted ? changes_to(stored_, *wanted) : Json();
    if (changes.empty()) return Progress();
    const bool is_repeat = wanted == sent_;
    if (now < pace_.next(is_repeat)) return Progress{.next = pace_.next(is_repeat)};
    pace_.wrote(is_repeat, now);
    ASSIGN_OR_RETURN(stored_, patch_labels(in, api, changes));
    sent_ = std::move(wanted);
    return Progress{.wrote = true};
  }

  absl::Status withdraw(const Inputs& in, ApiClient& api) override {
    const auto node = api.get(node_api_object(in));
    if (!node.ok()) return absl::IsNotFound(node.status()) ? absl::OkStatus() : node.status();
    const Json changes = changes_to(*node, {});
    return changes.empty() ? absl::OkStatus()
                           : as_left_behind(patch_labels(in, api, changes).status());
  }

 private:
  WatchedObject sighting_;
  Json stored_;
  std::optional<Labels> sent_;
  WritePace pace_;
};

class FeatureFileTarget final : public PublishTarget {
 public:
  absl::StatusOr<Progress> step(const Inputs& in, ApiClient& /*api*/, TimePoint now) override {
    const std::string present = read_file(in.config->feature_file).value_or("");
    const auto labels = labels_for(in.node, *in.config, from_lines(present));
    if (!labels) return Progress();
    const std::string text = std::string(kHeading) + to_lines(*labels);
    const Progress checked{.next = now + std::chrono::minutes(1)};
    if (present == text) return checked;
    if (!present.empty() && !present.starts_with(kHeading))
      return absl::AlreadyExistsError(in.config->feature_file + ": exists and is not Berth's");
    // Node Feature Discovery does not run as root.
    RETURN_IF_ERROR(
        write_file(in.config->feature_file, text, Durability::kCached, Readers::kAnyone));
    return Progress{.next = checked.next, .wrote = true};
  }

  absl::Status withdraw(const Inputs& in, ApiClient& /*api*/) override {
    const std::string& path = in.config->feature_file;
    return read_file(path).value_or("").starts_with(kHeading) ? remove_file(path)
                                                              : absl::OkStatus();
  }

 private:
  static constexpr std::string_view kHeading = "# Written by Berth.\n";
};

}  // namespace

std::unique_ptr<PublishTarget> make_label_target() { return std::make_unique<LabelTarget>(); }
std::unique_ptr<PublishTarget> make_feature_file_target() {
  return std::make_unique<FeatureFileTarget>();
}

}  // namespace berth::publish
