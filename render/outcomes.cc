// The short answers of `profiles`, `release` and `uninstall`.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.h"
#include "render/layout.h"
#include "render/text.h"

namespace berth::render {

std::string profiles(const v1::ProfilesResponse& response) {
  constexpr std::size_t kIndent = 12;
  const std::string indent(kIndent, ' ');
  std::string text;
  for (const v1::ProfileVerdict& profile : response.profiles()) {
    std::string verdict = profile.verdict();
    std::ranges::replace(verdict, '_', ' ');
    text += paragraph(fmt::format("{:{}}", verdict, kIndent), profile.name());
    if (!profile.description().empty()) text += paragraph(indent, profile.description());
    if (!profile.gpus().empty())
      text += paragraph(indent, fmt::format("On {}.", fmt::join(profile.gpus(), ", ")));
    if (!profile.reason().empty()) text += paragraph(indent, profile.reason());
  }
  return text;
}

std::string unreleased(const v1::ReleaseResponse& response) {
  std::string text;
  for (const std::string& name : response.to_restart())
    text +=
        printable(name) + " keeps its CPUs until it restarts: an update could take its GPU away.\n";
  for (const std::string& failure : response.failed())
    text += "Failed: " + printable(failure) + '\n';
  for (const std::string& warning : response.warnings())
    text += "Warning: " + printable(warning) + '\n';
  return text;
}

}  // namespace berth::render
