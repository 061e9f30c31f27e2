#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <vector>

#include "protos/plan.pb.h"

namespace berth {

struct ManifestFile {
  std::string name;
  std::string text;  // YAML or JSON.
};

struct Manifests {
  std::vector<v1::PodRequest> pods;  // One for each replica.
  std::vector<v1::DeviceClass> device_classes;
  std::vector<v1::LeftOut> left_out;
  std::vector<std::string> caveats;  // Why the pods may be others. They make a plan approximate.
  std::vector<std::string> notes;    // On custom resources in which no pod was found.
  std::vector<std::string> remarks;  // On other objects that give no pod.
};

// The error has a line, "NAME:LINE: cause", for each mistake.
absl::StatusOr<Manifests> read_manifests(const std::vector<ManifestFile>& files);

}  // namespace berth
