#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "base/pattern.h"
#include "base/text.h"
#include "base/units.h"
#include "model/identity.h"

namespace berth {

enum class Severity : std::uint8_t { kError, kWarning, kInfo };

constexpr std::string_view name_of(Severity severity) {
  switch (severity) {
    case Severity::kError: return "error";
    case Severity::kWarning: return "warning";
    case Severity::kInfo: break;
  }
  return "info";
}

constexpr bool is_at_least(Severity severity, Severity lowest) {
  return severity == lowest || severity == Severity::kError || lowest == Severity::kInfo;
}

// In any letter case.
inline std::optional<Severity> parse_severity(std::string_view name) {
  for (const Severity severity : {Severity::kError, Severity::kWarning, Severity::kInfo}) {
    if (lower_case(name) == name_of(severity)) return severity;
  }
  return std::nullopt;
}

struct Finding {
  Severity severity = Severity::kInfo;
  std::string kind;
  // Without a container's name it is about the whole pod, and without a pod's, about the node.
  ContainerRef subject;
  // Distinguishes findings of one kind about the same subject; a device's id, for example. A
  // finding whose instance changes is a new finding, and is pending again.
  std::string instance;
  std::string message;
  std::string remedy;

  // Both keys below leave out the subject's UID and id, so that learning those does not make a new
  // finding.
  [[nodiscard]] auto kind_and_subject() const {
    return std::tie(severity, kind, subject.pod.namespace_name, subject.pod.name, subject.name);
  }
  [[nodiscard]] auto as_shown() const {
    return std::tuple_cat(kind_and_subject(), std::tie(message, remedy));
  }
  bool operator==(const Finding& other) const { return as_shown() == other.as_shown(); }
  // Sorts worst first.
  auto operator<=>(const Finding& other) const { return as_shown() <=> other.as_shown(); }
};

// Hides findings of one kind.
struct Silence {
  std::string kind;
  Pattern namespace_name;
  Pattern pod;
  std::string reason;
  std::optional<WallTime> until;
  // `until` on the clock that the Reconciler is given. Only Config::report_settings() sets it.
  TimePoint ends_at = TimePoint::max();

  [[nodiscard]] bool hides(std::string_view findings_kind, const PodRef& subject) const {
    return kind == findings_kind && namespace_name.matches(subject.namespace_name) &&
           pod.matches(subject.name);
  }
  bool operator==(const Silence&) const = default;
};

// The settings that control what is reported.
struct ReportSettings {
  double remote_memory_share = 0;
  double noise_share = 0;
  std::vector<Pattern> gpu_exempt_namespaces;
  std::vector<Silence> silences;
  std::map<std::string, Severity, std::less<>> severities;  // By kind, in place of its own.
  std::string cpu_resource;  // The resource of Berth's CPU tokens, if it offers them.
  std::vector<Pattern> labels;
  std::vector<Pattern> annotations;
  bool operator==(const ReportSettings&) const = default;
};

}  // namespace berth
