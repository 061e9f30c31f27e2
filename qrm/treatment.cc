#include "qrm/treatment.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/status.h"
#include "base/text.h"

namespace berth::qrm {
namespace {

constexpr std::array<std::string_view, 4> kAlignNames = {"none", "socket", "numa", "pcie-switch"};
constexpr std::size_t kMostGroups = 16;

template <typename Enum, std::size_t Size>
absl::StatusOr<Enum> parse_choice(std::string_view text,
                                  const std::array<std::string_view, Size>& names) {
  const auto found = std::ranges::find(names, text);
  if (found != names.end()) return static_cast<Enum>(found - names.begin());
  return absl::InvalidArgumentError(
      fmt::format("'{}' is not one of {}", excerpt(text), fmt::join(names, ", ")));
}

absl::StatusOr<std::uint64_t> parse_count(std::string_view text) {
  if (const auto number = parse_number<std::uint16_t>(text)) return *number;
  return absl::InvalidArgumentError(fmt::format("'{}' is not a whole number", excerpt(text)));
}

absl::Status set_group_key(const std::string& key, const std::string& text, Group& group) {
  if (key == "name") {
    group.name = text;
    return check_name(text);
  }
  if (key == "cpus") {
    ASSIGN_OR_RETURN(group.cpus, parse_count(text));
  } else if (key == "align") {
    ASSIGN_OR_RETURN(group.align, parse_choice<Align>(text, kAlignNames));
  } else if (key == "nic_bandwidth") {
    ASSIGN_OR_RETURN(group.nic_megabits, parse_megabits(text));
  } else if (is_device_resource(key)) {
    ASSIGN_OR_RETURN(const std::uint64_t number, parse_count(text));
    if (number > 0) group.devices[key] = number;
  } else {
    return absl::InvalidArgumentError(
        "is not name, cpus, align, nic_bandwidth or a resource such as nvidia.com/gpu");
  }
  return absl::OkStatus();
}

// Variables are named after groups, in capitals and with underscores.
bool alike(const std::string& a, const std::string& b) {
  return std::ranges::equal(
      a, b, [](char x, char y) { return (x == '-' ? '_' : x) == (y == '-' ? '_' : y); });
}

absl::StatusOr<std::vector<Group>> parse_groups(const std::string& text) {
  constexpr std::size_t kLongest = 8192;
  const auto list = nlohmann::json::parse(text.size() <= kLongest ? text : "", nullptr, false);
  const auto is_flat_object = [](const nlohmann::json& entry) {
    return entry.is_object() &&
           std::all_of(entry.begin(), entry.end(),
                       [](const nlohmann::json& value) { return value.is_primitive(); });
  };
  if (!list.is_array() || list.size() > kMostGroups ||
      !std::all_of(list.begin(), list.end(), is_flat_object)) {
    return absl::InvalidArgumentError(fmt::format(
        R"(expected a list of up to {} groups, such as [{{"name": "rx", "cpus": 4, "nvidia.com/gpu": 1}}])",
        kMostGroups));
  }
  std::vector<Group> groups;
  for (const nlohmann::json& entry : list) {
    Group group{.name = std::to_string(groups.size())};
    for (const auto& item : entry.items()) {
      const std::string value =
          item.value().is_string() ? item.value().get<std::string>() : item.value().dump();
      RETURN_IF_ERROR(with_context(set_group_key(item.key(), value, group), excerpt(item.key())));
    }
    if (group.cpus == 0 && group.devices.empty())
      return absl::InvalidArgumentError("group " + group.name + " has no CPUs and no devices");
    if (std::ranges::any_of(groups,
                            [&](const Group& other) { return alike(other.name, group.name); }))
      return absl::InvalidArgumentError("two groups are named " + group.name);
    groups.push_back(std::move(group));
  }
  return groups;
}

}  // namespace

std::string_view name_of(Align align) { return kAlignNames.at(static_cast<std::size_t>(align)); }

const std::vector<std::string_view>& askable_keys() {
  static const std::vector<std::string_view> keys = {
      "class", "pool", "align", "whole_nodes", "smt_sharing", "nic_bandwidth", "groups"};
  return keys;
}

absl::Status set_key(std::string_view key, const std::string& text, Treatment& treatment) {
  if (key == "class") {
    ASSIGN_OR_RETURN(treatment.cpu_class, parse_choice<CpuClass>(text, kCpuClassNames));
  } else if (key == "pool") {
    RETURN_IF_ERROR(check_name(text));
    treatment.pool = text;
  } else if (key == "align") {
    ASSIGN_OR_RETURN(treatment.align, parse_choice<Align>(text, kAlignNames));
  } else if (key == "whole_nodes") {
    ASSIGN_OR_RETURN(treatment.whole_nodes, parse_bool(text));
  } else if (key == "smt_sharing") {
    ASSIGN_OR_RETURN(treatment.smt_sharing, parse_bool(text));
  } else if (key == "nic_bandwidth") {
    ASSIGN_OR_RETURN(treatment.nic_megabits, parse_megabits(text));
  } else {
    ASSIGN_OR_RETURN(treatment.groups, parse_groups(text));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::uint64_t> parse_megabits(std::string_view text) {
  std::string_view number = trim(text);
  for (const std::string_view unit : {"bit/s", "b/s", "bps", "bit"}) {
    if (number.ends_with(unit)) number.remove_suffix(unit.size());
  }
  constexpr std::uint64_t kMega = 1'000'000;
  const auto bits = Quantity::parse(number);
  if (bits.ok() && (bits->is_zero() || bits->rounded_up() >= kMega))
    return bits->rounded_up() / kMega;
  return absl::InvalidArgumentError(
      fmt::format("'{}' is not a rate in bits a second, such as 500M or 25G", excerpt(text)));
}

std::string format_megabits(std::uint64_t megabits) {
  return fmt::format("{:g} Gbit/s", static_cast<double>(megabits) / 1000);
}

absl::Status check_name(std::string_view name) {
  if (!name.empty() && name.size() <= 63 &&
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") == std::string_view::npos)
    return absl::OkStatus();
  return absl::InvalidArgumentError(fmt::format(
      "'{}' is not a name of up to 63 small letters, digits, '-' and '_'", excerpt(name)));
}

}  // namespace berth::qrm
