#pragma once

#include <set>
#include <string>

#include "model/api.h"
#include "model/device_index.h"

namespace berth {

// Finds the hardware behind DRA's devices. All that it is given must outlive it.
class ClaimResolver {
 public:
  // `api` is null without the API source.
  ClaimResolver(const Topology& topology, const DeviceIndex& index, const DraState& files,
                const ApiReading* api);

  // Gives one device. An entry of a kubelet before 1.31 gives one for each of its CDI names.
  [[nodiscard]] std::vector<DeviceRef> resolve(const ClaimedDevice& claimed) const;
  [[nodiscard]] DeviceRef resolve(const PublishedDevice& published) const;

  // What the CDI specs give a container for this device.
  [[nodiscard]] CdiDevice edits_of(const ClaimedDevice& claimed) const;
  [[nodiscard]] std::set<const Device*> hardware_of(const std::set<std::string>& nodes) const;

 private:
  void locate(const ClaimedDevice& claimed, DeviceRef& device) const;
  [[nodiscard]] const Device* by_attributes(const Properties& attributes) const;
  [[nodiscard]] NodeSet nodes_by_attributes(const Properties& attributes) const;

  const Topology* topology_;
  const DeviceIndex* index_;
  const DraState* files_;
  // By driver, pool and name.
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, const PublishedDevice*>
      published_;
};

}  // namespace berth
