#pragma once

#include <vector>

#include "base/yaml/yaml_file.h"
#include "qrm/section.h"

namespace berth {

// The config's `policies`.
std::vector<qrm::Section> read_sections(YamlFile& file, const YamlFile::Entry& list);

}  // namespace berth
