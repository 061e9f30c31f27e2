#pragma once

#include <string>
#include <string_view>

#include "protos/berth.pb.h"

namespace berth::render {

// The text of node_map.html.
extern const std::string_view kNodeMapTemplate;

// One page that draws the node, and needs nothing beside it.
std::string node_map(const v1::Node& node);

}  // namespace berth::render
