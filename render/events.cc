// The two outputs that are a line for each event, to be read with grep: history and watch.

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "render/phrases.h"
#include "render/text.h"

namespace berth::render {
namespace {

std::string summary_of(const v1::Pod& pod) {
  std::vector<std::string> parts = {pod.state() == "finished" ? "finished" : "",
                                    pod.cpus().empty() ? "" : "cpus " + pod.cpus()};
  for (const v1::Container& container : pod.containers()) {
    if (!container.origin().empty())
      parts.push_back(container.name() + ": " + holdings_phrase(container));
  }
  return join(parts, " | ");
}

std::string summary_of(const v1::Finding& finding) {
  return fmt::format("{} {} ({}): {}",
                     subject(finding.namespace_(), finding.pod(), finding.container()),
                     finding.kind(), finding.severity(), finding.message());
}

}  // namespace

std::string history(const v1::History& history) {
  std::string out;
  for (const v1::Event& event : history.events()) {
    std::string line =
        fmt::format("{}  {:8}  {}  {}", event.time(), event.type(),
                    subject(event.namespace_(), event.pod(), event.container()), event.detail());
    // An entry of the audit trail has its cause in its detail.
    if (!event.cause().empty() && event.new_value().empty()) line += " [" + event.cause() + ']';
    if (!event.snapshot().empty()) line += " [see it with --from " + event.snapshot() + ']';
    out += printable(line) + '\n';
  }
  return out.empty() ? "No events.\n" : out;
}

std::string WatchLog::lines(const v1::WatchResponse& response) {
  std::string out;
  const auto say = [&](std::string_view what, const std::string& text) {
    out += printable(fmt::format("{:<6} {:8} {}", response.revision(), what, text)) + '\n';
  };
  const bool whole = response.has_node();
  if (!(whole ? response.node().kubelet() : response.change().kubelet()).known()) {
    say("unknown", "there is no list of pods from the kubelet");
    return out;
  }
  const auto& pods = whole ? response.node().pods() : response.change().pods();

  std::set<std::string> gone;
  for (const v1::Pod& pod : response.change().removed_pods())
    gone.insert(subject(pod.namespace_(), pod.name()));
  std::set<std::string> findings = whole ? std::set<std::string>() : findings_;
  if (whole) {
    for (const auto& [name, summary] : pods_) gone.insert(name);
    for (const v1::Pod& pod : pods) gone.erase(subject(pod.namespace_(), pod.name()));
  }
  for (const std::string& name : gone) {
    pods_.erase(name);
    say("removed", name);
  }
  for (const v1::Pod& pod : pods) {
    const std::string summary = summary_of(pod);
    const auto [known, added] = pods_.try_emplace(subject(pod.namespace_(), pod.name()), summary);
    if (added || std::exchange(known->second, summary) != summary)
      say(added ? "added" : "changed", join({known->first, summary}, " "));
  }

  for (const v1::Finding& finding : response.change().cleared())
    findings.erase(summary_of(finding));
  for (const v1::Finding& finding : whole ? response.node().findings() : response.change().raised())
    findings.insert(summary_of(finding));
  for (const std::string& old : findings_) {
    if (findings.contains(old)) continue;
    const bool blind =
        std::ranges::any_of(response.node().unknown_checks(), [&](const v1::UnknownCheck& check) {
          return old.find(' ' + check.kind() + " (") != std::string::npos;
        });
    say(blind ? "unknown" : "cleared", old);
  }
  for (const std::string& current : findings) {
    if (!findings_.contains(current)) say("raised", current);
  }
  findings_ = std::move(findings);
  return out;
}

}  // namespace berth::render
