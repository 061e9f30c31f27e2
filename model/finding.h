#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/pattern.h"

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

// Sorts worst first. The names are empty for a finding about the node.
struct Finding {
  Severity severity = Severity::kInfo;
  std::string kind;
  std::string namespace_name;
  std::string pod;
  std::string container;
  std::string message;
  std::string remedy;
  auto operator<=>(const Finding&) const = default;
};

// Hides findings of one kind.
struct Silence {
  std::string kind;
  Pattern namespace_name;
  Pattern pod;
  bool operator==(const Silence&) const = default;
};

// The admin's say in what is reported.
struct ReportSettings {
  double remote_memory_share = 0;
  std::vector<Pattern> gpu_exempt_namespaces;
  std::vector<Silence> silences;
  std::vector<Pattern> labels;
  std::vector<Pattern> annotations;
  bool operator==(const ReportSettings&) const = default;
};

}  // namespace berth
