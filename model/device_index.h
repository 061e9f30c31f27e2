#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "model/topology.h"

namespace berth {

// Resolves the ids that device plugins use to hardware. The topology must outlive it.
class DeviceIndex {
 public:
  explicit DeviceIndex(const Topology& topology);

  // Null if the id names no known hardware. A bare number never does: it is only a slot.
  [[nodiscard]] const Device* resolve(std::string_view id) const;

 private:
  [[nodiscard]] const Device* find(std::string_view name) const;

  const Topology* topology_;
  std::map<std::string, const Device*, std::less<>> by_name_;
};

// Whether the id has a form that names hardware, known or not.
bool names_hardware(std::string_view id);

}  // namespace berth
