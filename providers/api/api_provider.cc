#include "providers/api/api_provider.h"

#include <fmt/format.h>

#include <map>
#include <mutex>

#include "base/os/threads.h"
#include "base/status.h"
#include "base/text.h"
#include "providers/api/api_objects.h"
#include "providers/api/dra_watches.h"
#include "providers/api/refused_pods.h"
#include "providers/kubernetes/list_watch.h"

namespace berth {

class ApiProvider::Watches {
 public:
  Watches(ApiOptions options, const Waiter& changed)
      : options_(std::move(options)),
        changed_(&changed),
        dra_(options_.access, options_.node_name, changed),
        node_thread_(
            start_thread("berth-api-node", [this](const auto& stop) { watch_node(stop); })),
        pods_thread_(
            start_thread("berth-api-pods", [this](const auto& stop) { watch_pods(stop); })) {}

  [[nodiscard]] bool has_heard_from_all() const {
    const std::lock_guard lock(mutex_);
    return node_status_ && pods_status_ && dra_.has_heard_from_all();
  }

  absl::StatusOr<std::shared_ptr<const ApiReading>> reading() {
    const std::lock_guard lock(mutex_);
    for (const auto& status : {node_status_, pods_status_})
      RETURN_IF_ERROR(status.value_or(absl::UnavailableError("the API server has yet to answer")));
    if (!dra_.take_change() && reading_) return reading_;
    ApiReading reading{
        .kubelet_version = kubelet_version_, .node = node_, .refused_pods = refused_pods_};
    for (const auto& [uid, pod] : pods_) reading.pods.push_back(pod);
    std::ranges::sort(reading.pods, {}, [](const ApiPod& pod) { return pod.spec.ref.uid; });
    dra_.add_to(reading);
    return reading_ = std::make_shared<const ApiReading>(std::move(reading));
  }

 private:
  using Json = kubernetes::Json;
  using Pods = std::map<std::string, ApiPod>;  // By the API's UID.

  void watch_node(const std::stop_token& stop) {
    Json listed;
    const auto see = [this](const Json& node) {
      const std::lock_guard lock(mutex_);
      set(kubelet_version_,
          printable(kubernetes::text_at(node, "/status/nodeInfo/kubeletVersion")));
      set(node_, node.is_null() ? ApiNode() : read_api_node(node));
      set(node_status_, std::optional(node.is_null() ? absl::NotFoundError(fmt::format(
                                                           "there is no Node named '{}'; set "
                                                           "node_name",
                                                           options_.node_name))
                                                     : absl::OkStatus()));
    };
    keep_watching(
        {.group_version = "v1", .resource = "nodes", .name = options_.node_name},
        {.on_list_item = [&](Json node) { listed = std::move(node); },
         .on_listed = [&] { see(std::exchange(listed, nullptr)); },
         .on_change = [&](const Json& node, bool is_deleted) { see(is_deleted ? Json() : node); }},
        [&] { listed = nullptr; }, node_status_, stop);
  }

  void watch_pods(const std::stop_token& stop) {
    Pods listed;
    const auto uid_of = [](const Json& pod) { return kubernetes::text_at(pod, "/metadata/uid"); };
    const auto on_list_item = [&](const Json& object) {
      if (auto pod = read_api_pod(object)) listed[uid_of(object)] = *std::move(pod);
      const std::lock_guard lock(mutex_);
      note_if_refused(uid_of(object), object);
    };
    const auto on_listed = [&] {
      const std::lock_guard lock(mutex_);
      set(pods_, std::exchange(listed, {}));
      want_claims();
      set(pods_status_, std::optional(absl::OkStatus()));
    };
    const auto on_change = [&](const Json& object, bool is_deleted) {
      std::optional<ApiPod> pod = is_deleted ? std::nullopt : read_api_pod(object);
      const std::lock_guard lock(mutex_);
      note_if_refused(uid_of(object), object);
      const bool has_claims = !pod || !pod->claims.empty();
      if (pod)
        set(pods_[uid_of(object)], *std::move(pod));
      else if (pods_.erase(uid_of(object)) > 0)
        note_change();
      if (has_claims) want_claims();
    };
    keep_watching(
        {.group_version = "v1",
         .resource = "pods",
         .field_selector = "spec.nodeName=" + options_.node_name},
        {.on_list_item = on_list_item, .on_listed = on_listed, .on_change = on_change},
        [&] { listed.clear(); }, pods_status_, stop);
  }

  // `forget_list` drops the items of a list that broke off.
  void keep_watching(const kubernetes::ApiObject& api_object,
                     kubernetes::ListWatch::Handlers handlers,
                     const std::function<void()>& forget_list, std::optional<absl::Status>& status,
                     const std::stop_token& stop) {
    const auto on_failure = [&](const absl::Status& failure) {
      forget_list();
      const std::lock_guard lock(mutex_);
      set(status, std::optional(failure));
    };
    kubernetes::keep_watching(options_.access, api_object, std::move(handlers), on_failure, stop);
  }

  // Call it with mutex_ held. A pod that was never seen waiting has been refused at a time of which
  // Berth knows nothing.
  void note_if_refused(const std::string& uid, const Json& object) {
    constexpr std::size_t kMostRefusedPods = 64;
    std::optional<RefusedPod> refused =
        pods_.contains(uid) ? read_refused_pod(object) : std::nullopt;
    if (!refused) return;
    pods_.erase(uid);
    if (refused_pods_.size() == kMostRefusedPods) refused_pods_.erase(refused_pods_.begin());
    refused_pods_.push_back(*std::move(refused));
    note_change();
  }

  // Call it with mutex_ held.
  void want_claims() {
    std::set<DraWatches::WantedClaim> wanted;
    for (const auto& [uid, pod] : pods_) {
      for (const PodClaim& claim : pod.claims) wanted.insert({pod.spec.ref, claim.name});
    }
    dra_.want(std::move(wanted));
  }

  // Call these two with mutex_ held. Most events are of a status that Berth does not keep.
  template <typename Value>
  void set(Value& member, Value value) {
    if (member == value) return;
    member = std::move(value);
    note_change();
  }
  void note_change() {
    reading_.reset();
    changed_->wake();
  }

  ApiOptions options_;
  const Waiter* changed_;
  DraWatches dra_;

  mutable std::mutex mutex_;                 // For all up to the threads.
  std::optional<absl::Status> node_status_;  // Nothing until the first answer, as is the next.
  std::optional<absl::Status> pods_status_;
  std::string kubelet_version_;
  ApiNode node_;
  Pods pods_;
  std::vector<RefusedPod> refused_pods_;
  std::shared_ptr<const ApiReading> reading_;  // Null after a change.

  std::jthread node_thread_;
  std::jthread pods_thread_;
};

ApiProvider::ApiProvider() = default;
ApiProvider::~ApiProvider() = default;

absl::StatusOr<std::shared_ptr<const ApiReading>> ApiProvider::read(const ApiOptions& options,
                                                                    const std::stop_token& stop) {
  if (std::exchange(options_, options) != options) stop_watching();
  if (!watches_) {
    watches_ = std::make_unique<Watches>(options, changed_);
    // A request has 10 s.
    const TimePoint deadline = Clock::now() + std::chrono::seconds(11);
    while (!watches_->has_heard_from_all() && !stop.stop_requested() && Clock::now() < deadline)
      changed_.wait_until(stop, deadline);
  }
  return watches_->reading();
}

void ApiProvider::stop_watching() { watches_.reset(); }

bool ApiProvider::take_change() const {
  const bool has_changed = changed_.is_woken();
  if (has_changed) changed_.wait_until({});
  return has_changed;
}

}  // namespace berth
