#pragma once

#include <vector>

#include "model/gpu_requests.h"
#include "providers/yaml/yaml_file.h"

namespace berth {

// The config's `devices`.
std::vector<DeviceResource> read_device_resources(YamlFile& file, const YamlFile::Entry& list);

}  // namespace berth
