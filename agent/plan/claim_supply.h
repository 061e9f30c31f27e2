#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "agent/reconcile/node_state.h"
#include "protos/plan.pb.h"

namespace berth {

// Which devices each DeviceClass has on the node, and which of them are still free in a plan.
class ClaimSupply {
 public:
  struct Stock {
    std::vector<const DeviceRef*> devices;
    // If set, `devices` says nothing. Like each doubt, it is a phrase for "Not judged: ".
    std::string unknown;
    std::vector<std::string> doubts;
    std::string note;  // A sentence on what is assumed.
  };

  // The node must outlive it.
  ClaimSupply(const NodeState& node, const v1::PlanRequest& request);

  // Devices that the view lacks: those of a driver of which the node shows no sign.
  [[nodiscard]] const std::vector<DeviceRef>& unseen_devices() const { return unseen_devices_; }
  const Stock& stock_of(const std::string& device_class);
  // The class that answers to an extended resource. Empty if none is known to.
  [[nodiscard]] std::string class_behind(const std::string& resource) const;
  [[nodiscard]] bool knows_all_classes() const { return knows_all_classes_; }

  [[nodiscard]] bool is_free(const DeviceRef& device) const;
  // Whether one pod cannot have both.
  [[nodiscard]] bool overlap(const DeviceRef& a, const DeviceRef& b) const;
  void take(const DeviceRef& device);

  // A ResourceClaim's devices, by request. Those of a claim on the node are all under "".
  using Allocated = std::multimap<std::string, DeviceRef>;
  // Null if it has none yet.
  [[nodiscard]] const Allocated* find_allocated(const std::string& namespace_name,
                                                const std::string& claim) const;
  void allocate(const std::string& namespace_name, const std::string& claim, Allocated devices);

 private:
  void see_held_devices();
  [[nodiscard]] std::optional<DeviceClass> find_class(const std::string& name) const;
  [[nodiscard]] Stock make_stock(const std::string& name) const;
  void add_published(const DeviceClass& device_class, Stock& stock) const;
  void add_assumed(const DeviceClass& device_class, Stock& stock) const;
  [[nodiscard]] const PublishedDevice* published(const DeviceRef& device) const;

  using Key = std::pair<std::string, std::string>;

  const NodeState* node_;
  std::map<std::string, DeviceClass> classes_;      // By name.
  std::map<std::string, std::string> by_resource_;  // The classes' names.
  bool knows_all_classes_ = false;
  bool knows_slices_ = false;
  std::map<Key, const PublishedDevice*> published_;  // By driver and id.
  std::vector<DeviceRef> unseen_devices_;
  std::map<std::string, Stock> stocks_;

  std::set<Key> taken_;  // By driver and id.
  // By PCI address: whether all of it is taken, as opposed to some partitions.
  std::map<std::string, bool> taken_hardware_;
  std::map<Key, Allocated> allocated_;  // By namespace and name.
};

}  // namespace berth
