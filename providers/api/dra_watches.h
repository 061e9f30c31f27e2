#pragma once

#include <map>
#include <mutex>
#include <set>
#include <thread>

#include "base/os/waiter.h"
#include "providers/api/dra_objects.h"
#include "providers/kubernetes/api_client.h"

namespace berth {

// Follows this node's ResourceSlices and the cluster's DeviceClasses, and fetches its pods'
// ResourceClaims. A cluster may lack DRA or hide it, so a failure only leaves these unknown.
class DraWatches {
 public:
  // A claim's allocation stays the same for as long as one pod has it.
  using WantedClaim = std::pair<PodRef, std::string>;

  // `changed` is woken whenever take_change() would be true.
  DraWatches(kubernetes::AccessSettings access, const std::string& node_name,
             const Waiter& changed);

  void want(std::set<WantedClaim> claims);

  // Whether each watch and each wanted claim has had an answer or has failed.
  [[nodiscard]] bool has_heard_from_all() const;
  // Whether add_to() may give something new.
  bool take_change();
  // The reading has its pods already.
  void add_to(ApiReading& reading) const;

 private:
  template <typename Item>
  struct Collection {
    bool has_answered = false;
    std::optional<std::map<std::string, Item>> by_name;
  };

  template <typename Item>
  void watch(const kubernetes::ApiObject& api_object, Item (*read)(const kubernetes::Json&),
             Collection<Item>& collection, const std::stop_token& stop);
  void fetch_claims(const std::stop_token& stop);
  // Tells whether all wanted claims are known.
  bool fetch_missing(kubernetes::ApiClient& api);
  void note_change();  // Call it with mutex_ held.

  kubernetes::AccessSettings access_;
  const Waiter* changed_;
  Waiter claims_wanted_;

  mutable std::mutex mutex_;  // For all up to the threads.
  bool has_changed_ = false;
  Collection<ResourceSlice> slices_;
  Collection<DeviceClass> classes_;
  std::set<WantedClaim> wanted_;
  std::map<WantedClaim, std::vector<ClaimedDevice>> claims_;
  bool has_tried_all_claims_ = true;
  bool has_logged_a_claim_ = false;

  std::jthread slices_thread_;
  std::jthread classes_thread_;
  std::jthread claims_thread_;
};

}  // namespace berth
