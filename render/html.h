#pragma once

#include <string>
#include <string_view>

#include "base/units.h"
#include "protos/berth.pb.h"

namespace berth::render {

// A live page polls the agent that has served it.
enum class MapKind : std::uint8_t { kLive, kSaved };

// The text of node_map.html.
extern const std::string_view kNodeMapTemplate;

// One page that draws the node, and needs nothing beside it.
std::string node_map(const v1::Node& node, WallTime now, MapKind kind);

}  // namespace berth::render
