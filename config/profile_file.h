#pragma once

#include <absl/status/statusor.h>

#include <vector>

#include "base/yaml/yaml_file.h"
#include "model/gpu_requests.h"

namespace berth {

// The config's `profiles`, whose names must fit into labels.
std::vector<Profile> read_labelled_profiles(YamlFile& file, const YamlFile::Entry& list);

// A list of profiles, a config that has one, or a NIM model manifest.
absl::StatusOr<std::vector<Profile>> read_profile_file(const std::string& name,
                                                       const std::string& text);

}  // namespace berth
