#include "render/layout.h"

#include <algorithm>
#include <numeric>

#include "base/text.h"

namespace berth::render {
namespace {

constexpr std::size_t kWidth = 100;

constexpr std::size_t kGap = 2;

bool continues_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) == 0x80; }

std::vector<std::size_t> column_widths(const std::vector<Row>& rows, std::size_t room) {
  std::vector<std::size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i)
      widths[i] = std::clamp(row[i].size(), widths[i], room);
  }
  if (widths.empty()) return widths;
  const std::size_t gaps = kGap * (widths.size() - 1);
  while (std::accumulate(widths.begin(), widths.end(), gaps) > room)
    --*std::ranges::max_element(widths);
  return widths;
}

// Breaks at spaces and commas where it can.
std::vector<std::string> wrap(std::string_view text, std::size_t width) {
  const std::string clean = printable(text);
  std::string_view rest = clean;
  std::vector<std::string> lines;
  width = std::max<std::size_t>(width, 4);  // The longest character.
  while (rest.size() > width) {
    std::size_t cut = rest.find_last_of(' ', width);
    if (cut == std::string_view::npos || cut == 0) cut = rest.find_last_of(",/", width - 1) + 1;
    if (cut == 0) cut = width;
    while (continues_character(rest[cut])) --cut;
    lines.emplace_back(trim(rest.substr(0, cut)));
    rest = trim(rest.substr(cut));
  }
  lines.emplace_back(rest);
  return lines;
}

}  // namespace

std::string paragraph(std::string_view label, std::string_view text) {
  std::string out;
  std::string lead(label);
  for (const std::string& line : wrap(text, kWidth - label.size())) {
    out += lead + line + '\n';
    lead.assign(label.size(), ' ');
  }
  return out;
}

std::string table(const std::vector<Row>& rows, std::size_t indent) {
  const std::vector<std::size_t> widths = column_widths(rows, kWidth - indent);
  std::string out;
  for (const Row& row : rows) {
    std::vector<std::string> lines;
    std::size_t column = indent;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::vector<std::string> parts = wrap(row[i], widths[i]);
      lines.resize(std::max(lines.size(), parts.size()));
      for (std::size_t line = 0; line < parts.size(); ++line) {
        if (parts[line].empty()) continue;
        lines[line].resize(std::max(column, lines[line].size()), ' ');
        lines[line] += parts[line];
      }
      column += widths[i] + kGap;
    }
    for (const std::string& line : lines) out += line + '\n';
  }
  return out;
}

}  // namespace berth::render
