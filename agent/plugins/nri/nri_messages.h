#pragma once

#include <map>
#include <vector>

#include "model/placement.h"
#include "protos/nri.pb.h"

namespace berth {

RuntimeSpec to_spec(const nri::pkg::api::v1alpha1::PodSandbox& pod,
                    const nri::pkg::api::v1alpha1::Container& container);
nri::pkg::api::v1alpha1::CreateContainerResponse to_message(const Adjustment& adjustment);

// Gathers the chunks of a synchronisation, in which a container can come before its pod.
class Synchronisation {
 public:
  void add(const nri::pkg::api::v1alpha1::SynchronizeRequest& chunk);
  [[nodiscard]] std::size_t size() const { return pods_.size() + containers_.size(); }
  std::vector<RuntimeSpec> containers() &&;

 private:
  std::map<std::string, nri::pkg::api::v1alpha1::PodSandbox> pods_;
  std::vector<RuntimeSpec> containers_;
};

}  // namespace berth
