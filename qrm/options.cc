#include "qrm/options.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>

#include "base/text.h"

namespace berth::qrm {

absl::StatusOr<int> parse_minor_version(std::string_view text) {
  constexpr int kOldest = 26;  // The merge was different before.
  const std::vector<std::string_view> parts =
      split(text.substr(text.starts_with('v') ? 1 : 0), '.');
  const auto minor =
      parts.size() > 1 && parts[0] == "1" ? parse_number<int>(parts[1]) : std::nullopt;
  if (minor >= kOldest) return *minor;
  return absl::InvalidArgumentError(
      fmt::format("'{}' is not a Kubernetes version from 1.{} on", excerpt(text), kOldest));
}

absl::Status Option::check(std::string_view text) const {
  switch (type) {
    case Type::kBool: return parse_bool(text).status();
    case Type::kQuantity: return Quantity::parse(text).status();
    case Type::kCpus: return CpuSet::parse(text).status();
    case Type::kVersion: return parse_minor_version(text).status();
    case Type::kChoice: break;
  }
  const std::vector<std::string_view> allowed = split(choices, '|');
  if (std::ranges::count(allowed, text) > 0) return absl::OkStatus();
  return absl::InvalidArgumentError(
      fmt::format("'{}' is not one of {}", excerpt(text), fmt::join(allowed, ", ")));
}

Options::Options(const std::vector<Option>& declared, OptionValues given)
    : values_(std::move(given)) {
  for (const Option& option : declared) values_.emplace(option.name, option.default_value);
}

const std::string& Options::text(std::string_view name) const {
  const auto found = values_.find(name);
  if (found == values_.end()) std::abort();
  return found->second;
}

bool Options::flag(std::string_view name) const { return parse_bool(text(name)).value(); }
Quantity Options::quantity(std::string_view name) const {
  return Quantity::parse(text(name)).value();
}
CpuSet Options::cpus(std::string_view name) const { return CpuSet::parse(text(name)).value(); }
int Options::minor_version(std::string_view name) const {
  return parse_minor_version(text(name)).value();
}

}  // namespace berth::qrm
