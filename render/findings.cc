#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "render/layout.h"
#include "render/phrases.h"
#include "render/text.h"

namespace berth::render {
namespace {

std::string heading(const v1::Finding& finding, const std::string& place, bool colour) {
  std::string line =
      paragraph(fmt::format("{:9}", printable(finding.severity())),
                finding.kind() + ": " +
                    subject(finding.namespace_(), finding.pod(), finding.container()) + place);
  if (!colour || finding.severity() == "info") return line;
  line.insert(line.find(' '), "\033[0m");
  return (finding.severity() == "error" ? "\033[1;31m" : "\033[1;33m") + line;
}

std::vector<std::string> unread_cgroups(const v1::Node& node) {
  std::vector<std::string> names;
  for (const v1::Pod& pod : node.pods()) {
    for (const v1::Container& container : pod.containers()) {
      if (container.state() == "running" && container.has_alignment() &&
          !container.has_effective_cpus()) {
        names.push_back(subject(pod.namespace_(), pod.name(), container.name()));
      }
    }
  }
  return names;
}

}  // namespace

std::string finding_lines(const google::protobuf::RepeatedPtrField<v1::Finding>& findings,
                          bool colour, const std::vector<std::string>& places) {
  const std::string indent(9, ' ');
  std::string out;
  std::set<std::string_view> advised;
  for (int i = 0; i < findings.size(); ++i) {
    const v1::Finding& finding = findings[i];
    out += heading(finding, places.empty() ? "" : places[i], colour) +
           paragraph(indent, finding.message());
    // Fifty pods with one fault need the advice once.
    if (advised.insert(finding.remedy()).second)
      out += paragraph(indent + "Remedy: ", finding.remedy());
  }
  const auto count = [&](const char* severity) {
    return static_cast<std::size_t>(std::ranges::count(findings, severity, &v1::Finding::severity));
  };
  return out + (findings.empty()
                    ? "No findings.\n"
                    : fmt::format("{}, {}, {} info.\n", count_of(count("error"), "error"),
                                  count_of(count("warning"), "warning"), count("info")));
}

std::string findings(const v1::Node& node, bool colour) {
  std::string out = finding_lines(node.findings(), colour);
  std::map<std::string, std::vector<std::string>> unknown;
  for (const v1::UnknownCheck& check : node.unknown_checks()) {
    if (!check.inapplicable()) unknown[check.source()].push_back(check.kind());
  }
  for (const auto& [source, kinds] : unknown) {
    out += paragraph("Unknown: ", fmt::format("{} (no reading of {})", join(kinds), source));
  }
  if (const auto unread = unread_cgroups(node); !unread.empty() && !unknown.contains("kernel")) {
    out += paragraph("Unknown: ", "the cgroup of " + name_some(unread));
  }
  for (const v1::Silence& silence : node.silences()) {
    out += paragraph("Silenced: ", silence.kind() +
                                       (silence.has_until() ? " until " + silence.until() : "") +
                                       (silence.reason().empty() ? "" : ": " + silence.reason()));
  }
  // In any other dry run, these are among the findings above.
  if (node.enforcement().shadow())
    out += "\nPreview, if the dry run were enforced. It does not count for the exit status:\n" +
           finding_lines(node.preview_findings(), false);
  return out;
}

}  // namespace berth::render
