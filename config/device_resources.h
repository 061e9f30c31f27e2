#pragma once

#include <vector>

#include "base/yaml/yaml_file.h"
#include "model/gpu_requests.h"

namespace berth {

// By the kubelet's rules, so that a bad name is found here and not at registration.
absl::StatusOr<std::string> parse_resource_name(const std::string& text);

// The config's `devices`.
std::vector<DeviceResource> read_device_resources(YamlFile& file, const YamlFile::Entry& list);

}  // namespace berth
