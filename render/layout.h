#pragma once

// Text for a terminal of 100 columns. All of it passes through printable(), and nothing is cut.

#include <string>
#include <string_view>
#include <vector>

namespace berth::render {

// `text` after `label`, with further lines indented to match.
std::string paragraph(std::string_view label, std::string_view text);

using Row = std::vector<std::string>;

// Aligned columns. The widest ones wrap as needed.
std::string table(const std::vector<Row>& rows, std::size_t indent = 0);

}  // namespace berth::render
