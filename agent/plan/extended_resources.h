#pragma once

// Judges a request for a resource such as example.com/licence that no device plugin offers here.
// It may be patched into the Node's status, belong to a scheduler extender, or be backed by DRA.

#include <set>

#include "agent/reconcile/node_state.h"
#include "qrm/node_allocatable.h"

namespace berth {

class ExtendedResources {
 public:
  // `offered` has the devices that plugins offer, and `allocatable` what the Node counts.
  ExtendedResources(const NodeState& node, const qrm::Machine& offered,
                    const qrm::NodeAllocatable& allocatable, bool knows_all_classes);

  // Whether a device plugin or the Node has some.
  [[nodiscard]] bool is_counted(const std::string& resource) const {
    return counted_.contains(resource);
  }

  // Adds to `not_judged` the resources that the node may or may not have.
  qrm::MaybeRefusal check(const PodSpec& pod, std::vector<std::string>& not_judged) const;

 private:
  [[nodiscard]] bool may_come_through_dra(const std::string& resource) const;
  qrm::MaybeRefusal check(const std::string& resource, std::vector<std::string>& not_judged) const;

  const NodeState* node_;
  std::set<std::string> counted_;  // Something else judges these.
  bool knows_all_classes_;         // The DeviceClasses, that is.
};

}  // namespace berth
