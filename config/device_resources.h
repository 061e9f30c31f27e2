#pragma once

#include <vector>

#include "base/yaml/yaml_file.h"
#include "model/gpu_requests.h"

namespace berth {

// The config's `devices`.
std::vector<DeviceResource> read_device_resources(YamlFile& file, const YamlFile::Entry& list);

}  // namespace berth
