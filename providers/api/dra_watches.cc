#include "providers/api/dra_watches.h"

#include <fmt/format.h>

#include "base/os/log.h"
#include "base/os/threads.h"
#include "base/status.h"
#include "providers/kubernetes/backoff.h"
#include "providers/kubernetes/list_watch.h"

namespace berth {
namespace {

constexpr const char* kDraGroupVersion = "resource.k8s.io/v1";

// Nothing until the claim is allocated.
absl::StatusOr<std::optional<std::vector<ClaimedDevice>>> fetch_claim(
    kubernetes::ApiClient& api, const DraWatches::WantedClaim& wanted) {
  ASSIGN_OR_RETURN(const kubernetes::Json claim,
                   api.get({.group_version = kDraGroupVersion,
                            .resource = "resourceclaims",
                            .namespace_name = wanted.first.namespace_name,
                            .name = wanted.second}));
  try {
    return read_allocation(claim);
  } catch (const kubernetes::Json::exception& error) {
    return absl::DataLossError(printable(error.what()));
  }
}

}  // namespace

DraWatches::DraWatches(kubernetes::AccessSettings access, const std::string& node_name,
                       const Waiter& changed)
    : access_(std::move(access)),
      changed_(&changed),
      slices_thread_(start_thread("berth-slices",
                                  [this, node_name](const auto& stop) {
                                    watch({.group_version = kDraGroupVersion,
                                           .resource = "resourceslices",
                                           .field_selector = "spec.nodeName=" + node_name},
                                          read_resource_slice, slices_, stop);
                                  })),
      classes_thread_(
          start_thread("berth-classes",
                       [this](const auto& stop) {
                         watch({.group_version = kDraGroupVersion, .resource = "deviceclasses"},
                               read_device_class, classes_, stop);
                       })),
      claims_thread_(
          start_thread("berth-claims", [this](const auto& stop) { fetch_claims(stop); })) {}

template <typename Item>
void DraWatches::watch(const kubernetes::ApiObject& api_object,
                       Item (*read)(const kubernetes::Json&), Collection<Item>& collection,
                       const std::stop_token& stop) {
  using kubernetes::Json;
  const auto name_of_object = [](const Json& object) {
    return kubernetes::text_at(object, "/metadata/name");
  };
  std::map<std::string, Item> listed;
  const auto on_listed = [&] {
    const std::lock_guard lock(mutex_);
    collection = {.has_answered = true, .by_name = std::exchange(listed, {})};
    note_change();
  };
  const auto on_change = [&](const Json& object, bool is_deleted) {
    Item item = read(object);
    const std::lock_guard lock(mutex_);
    collection.by_name->erase(name_of_object(object));
    if (!is_deleted) collection.by_name->emplace(name_of_object(object), std::move(item));
    note_change();
  };
  const auto on_failure = [&](const absl::Status& failure) {
    listed.clear();
    const std::lock_guard lock(mutex_);
    if (collection.has_answered && !collection.by_name) return;
    // A cluster before 1.34 has no such objects, which is no fault.
    if (absl::IsPermissionDenied(failure))
      log::warning(
          fmt::format("DRA's {} are unknown: {}", api_object.resource, message_of(failure)));
    collection = {.has_answered = true};
    note_change();
  };
  kubernetes::keep_watching(
      access_, api_object,
      {.on_list_item = [&](const Json& object) { listed[name_of_object(object)] = read(object); },
       .on_listed = on_listed,
       .on_change = on_change},
      on_failure, stop);
}

void DraWatches::want(std::set<WantedClaim> claims) {
  const std::lock_guard lock(mutex_);
  if (claims == wanted_) return;
  wanted_ = std::move(claims);
  std::erase_if(claims_, [&](const auto& entry) { return !wanted_.contains(entry.first); });
  has_tried_all_claims_ = false;
  claims_wanted_.wake();
}

void DraWatches::fetch_claims(const std::stop_token& stop) {
  const Waiter cancel;
  const std::stop_callback cancel_on_stop(stop, [&] { cancel.wake(); });
  kubernetes::ApiClient api(cancel.descriptor());
  api.configure(access_);
  for (int failures = 0; !stop.stop_requested();) {
    failures = fetch_missing(api) ? 0 : failures + 1;
    claims_wanted_.wait_until(
        stop, failures == 0 ? TimePoint::max()
                            : Clock::now() + kubernetes::backoff(failures, api.retry_after(),
                                                                 kubernetes::random_share()));
  }
}

// ResourceClaims cannot be selected by node, so each is asked for by its name.
bool DraWatches::fetch_missing(kubernetes::ApiClient& api) {
  std::unique_lock lock(mutex_);
  const std::set<WantedClaim> round = wanted_;
  for (const WantedClaim& wanted : round) {
    if (claims_.contains(wanted)) continue;
    lock.unlock();
    const auto devices = fetch_claim(api, wanted);
    lock.lock();
    const absl::Status& status = devices.status();
    const bool is_unreadable = absl::IsPermissionDenied(status) || absl::IsDataLoss(status);
    if (is_unreadable && !std::exchange(has_logged_a_claim_, true))
      log::warning("a ResourceClaim is unknown: " + message_of(status));
    // Any other failure would be the same for each of the others.
    if (!status.ok() && !is_unreadable && !absl::IsNotFound(status)) break;
    if (!devices.ok() || !*devices || !wanted_.contains(wanted)) continue;
    claims_[wanted] = **devices;
    note_change();
  }
  if (round == wanted_ && !std::exchange(has_tried_all_claims_, true)) changed_->wake();
  return claims_.size() == wanted_.size();
}

bool DraWatches::has_heard_from_all() const {
  const std::lock_guard lock(mutex_);
  return slices_.has_answered && classes_.has_answered && has_tried_all_claims_;
}

bool DraWatches::take_change() {
  const std::lock_guard lock(mutex_);
  return std::exchange(has_changed_, false);
}

void DraWatches::note_change() {
  has_changed_ = true;
  changed_->wake();
}

void DraWatches::add_to(ApiReading& reading) const {
  const std::lock_guard lock(mutex_);
  if (slices_.by_name) reading.published_devices = current_devices(*slices_.by_name);
  if (classes_.by_name) {
    reading.device_classes.emplace();
    for (const auto& [name, one] : *classes_.by_name) reading.device_classes->push_back(one);
  }
  for (ApiPod& pod : reading.pods) {
    for (PodClaim& claim : pod.claims) {
      if (const auto found = claims_.find({pod.spec.ref, claim.name}); found != claims_.end())
        claim.devices = found->second;
    }
  }
}

}  // namespace berth
