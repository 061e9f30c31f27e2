// Keeps the node's NodeResourceTopology object.

#include <fmt/format.h>

#include <set>

#include "agent/plan/in_force.h"
#include "agent/publish/pacing.h"
#include "agent/publish/publish_target.h"
#include "agent/publish/topology_content.h"
#include "base/os/files.h"
#include "base/os/log.h"
#include "base/status.h"
#include "providers/ledger/ledger.h"

namespace berth::publish {
namespace {

constexpr const char* kManagedBy = "app.kubernetes.io/managed-by";

constexpr Duration kEditMemory = std::chrono::minutes(10);

bool is_ours(const Json& object) { return labels_of(object)[kManagedBy] == "berth"; }

std::int64_t generation_of(const Json& object) {
  return object.value(Json::json_pointer("/metadata/generation"), std::int64_t{0});
}

// Whether containers may be pinned by a ledger that Berth cannot account for: another agent's, or
// one that cannot be read. A kubelet with the static CPU policy has rewritten the cpusets since.
bool has_unknown_pins(const Inputs& in) {
  const bool is_accounted_for =
      in.node.is_up(Source::kPlacement) && in.node.view->enforcement.mode != Mode::kEnforce;
  return in.node.find(Source::kPlacement) != nullptr && !is_enforcing(in.node) &&
         !is_accounted_for && in.node.view->kubelet.settings.cpu_policy != "static" &&
         exists(ledger_path(in.config->state_dir));
}

Json content_of(const Json& object) {
  return {{"zones", object.value("zones", Json())},
          {"attributes", object.value("attributes", Json())}};
}

class TopologyTarget final : public PublishTarget {
 public:
  absl::StatusOr<Progress> step(const Inputs& in, ApiClient& api, TimePoint now) override {
    if (!in.topology_object || !in.node_object || in.node_object->is_null()) return Progress();
    if (std::exchange(sighting_, in.topology_object) != sighting_) learn(*sighting_, now);
    if (doubtful_) RETURN_IF_ERROR(look_again(in, api, now));
    yielded_ = yielded_ && now - *last_edit_ < kEditMemory;
    if (!stored_.is_null() && (yielded_ || !is_ours(stored_)))
      return absl::AlreadyExistsError(fmt::format(
          "another exporter keeps the topology object {}; stop that one and delete the object, or "
          "switch publish_topology off",
          in.node_name()));
    if (!in.node.is_settled()) return Progress();
    if (has_unknown_pins(in))
      return absl::FailedPreconditionError(
          "containers keep the CPUs of an earlier run, and Berth is not placing, so what is free "
          "is unknown");

    ASSIGN_OR_RETURN(Json wanted, topology_content(in.node, *in.config));
    for (const std::string& warning : topology_warnings(wanted, *in.config)) {
      if (warned_.insert(warning).second) log::warning(warning);
    }
    const std::string owner = text_at(*in.node_object, "/metadata/uid");
    if (!stored_.is_null() && text_at(stored_, "/metadata/ownerReferences/0/uid") == owner &&
        (content_of(stored_) == wanted || (wanted == sent_ && content_of(stored_) == accepted_)))
      return Progress();
    const bool is_repeat = wanted == sent_;
    if (now < pace_.next(is_repeat)) return Progress{.next = pace_.next(is_repeat)};
    pace_.wrote(is_repeat, now);
    RETURN_IF_ERROR(write(in, api, wanted, owner));
    sent_ = std::move(wanted);
    return Progress{.wrote = true};
  }

  absl::Status withdraw(const Inputs& in, ApiClient& api) override {
    const auto object = api.get(topology_api_object(in));
    absl::Status status = object.status();
    if (object.ok() && is_ours(*object) && !yielded_)
      status =
          as_left_behind(api.remove(topology_api_object(in), text_at(*object, "/metadata/uid")));
    return absl::IsNotFound(status) || absl::IsUnimplemented(status) ? absl::OkStatus() : status;
  }

 private:
  void learn(const Json& object, TimePoint now) {
    const bool same =
        !object.is_null() && text_at(object, "/metadata/uid") == text_at(stored_, "/metadata/uid");
    // The watch can lag behind this agent's own writes.
    if (same && generation_of(object) < generation_of(stored_)) return;
    if (!same) yielded_ = false;
    // One edit by someone else is taken for an accident, and undone. A second means that another
    // exporter writes the object and has kept Berth's label.
    if (same && !doubtful_ && content_of(object) != content_of(stored_)) {
      yielded_ = yielded_ || (last_edit_ && now - *last_edit_ < kEditMemory);
      last_edit_ = now;
    }
    stored_ = object;
  }

  absl::Status look_again(const Inputs& in, ApiClient& api, TimePoint now) {
    const auto object = api.get(topology_api_object(in));
    if (!object.ok() && !absl::IsNotFound(object.status())) return object.status();
    learn(object.value_or(Json()), now);
    doubtful_ = false;
    return absl::OkStatus();
  }

  absl::Status write(const Inputs& in, ApiClient& api, const Json& content,
                     const std::string& owner) {
    const ApiObject target = topology_api_object(in);
    Json object = content;
    object["apiVersion"] = target.group_version;
    object["kind"] = "NodeResourceTopology";
    Json& metadata = object["metadata"] =
        stored_.is_null() ? Json::object() : stored_.at("metadata");
    metadata["name"] = target.name;
    metadata["labels"][kManagedBy] = "berth";
    metadata["ownerReferences"] = Json::array(
        {{{"apiVersion", "v1"}, {"kind", "Node"}, {"name", target.name}, {"uid", owner}}});
    doubtful_ = true;
    ASSIGN_OR_RETURN(stored_,
                     stored_.is_null() ? api.create(target, object) : api.update(target, object));
    doubtful_ = false;
    accepted_ = content_of(stored_);
    return absl::OkStatus();
  }

  WatchedObject sighting_;
  Json stored_;            // The newest known version of the object.
  bool doubtful_ = false;  // A write failed, so it may or may not have happened.
  // What Berth last sent, and what the server stored of it: an old CRD drops fields.
  Json sent_;
  Json accepted_;
  std::optional<TimePoint> last_edit_;
  bool yielded_ = false;
  WritePace pace_;
  std::set<std::string> warned_;
};

}  // namespace

std::unique_ptr<PublishTarget> make_topology_target() { return std::make_unique<TopologyTarget>(); }

}  // namespace berth::publish
