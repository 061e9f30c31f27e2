#include "render/html.h"

#include <fmt/format.h>

#include "render/json.h"

namespace berth::render {

std::string node_map(const v1::Node& node, WallTime now, MapKind kind) {
  constexpr std::string_view kPlace = "@DATA@";
  const std::size_t place = kNodeMapTemplate.find(kPlace);
  std::string page(kNodeMapTemplate.substr(0, place));
  page += fmt::format(R"({{"written": "{}", "live": {}, "node": )", format_time(now),
                      kind == MapKind::kLive);
  // With no '<' in it, a pod's text cannot end the script element.
  for (const char c : json_line(node)) page += c == '<' ? "\\u003c" : std::string_view(&c, 1);
  return page.append("}").append(kNodeMapTemplate.substr(place + kPlace.size()));
}

}  // namespace berth::render
