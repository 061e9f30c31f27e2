#pragma once

// How a container is to be placed: what its rule gives, and what its pod may ask for.

#include <absl/status/statusor.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/allocation.h"

namespace berth::qrm {

// Tightest last.
enum class Align : std::uint8_t { kNone, kSocket, kNuma, kPcieSwitch };

std::string_view name_of(Align align);

using DeviceCounts = std::map<std::string, std::uint64_t, std::less<>>;

// A part of a container's request that is aligned by itself.
struct Group {
  std::string name;
  std::uint64_t cpus = 0;
  DeviceCounts devices;
  std::optional<Align> align;  // If unset, the container's alignment applies.
  std::uint64_t nic_megabits = 0;
  bool operator==(const Group&) const = default;
};

// The placement settings of one container, which come from its rule and its pod's annotations.
struct Treatment {
  // If unset, the kubelet's rule for exclusive CPUs decides between dedicated and shared.
  std::optional<CpuClass> cpu_class;
  std::string pool;
  Align align = Align::kNone;
  bool whole_nodes = false;
  std::optional<bool> smt_sharing;  // If unset, the policy's option applies.
  std::uint64_t nic_megabits = 0;
  std::vector<Group> groups;

  // Only a rule sets these.
  std::vector<std::string> external;  // The resources that a plugin decides.
  bool must_place = false;  // Fail the container, and do not fall back to the shared pool.
  bool operator==(const Treatment&) const = default;
};

// The keys that a rule sets and an annotation can ask for.
const std::vector<std::string_view>& askable_keys();
// Sets one of the askable_keys() from its text. For `groups`, that is a JSON list of objects.
absl::Status set_key(std::string_view key, const std::string& text, Treatment& treatment);

// "100G", "25Gbit/s", "500M".
absl::StatusOr<std::uint64_t> parse_megabits(std::string_view text);
std::string format_megabits(std::uint64_t megabits);

// Whether the text may name a pool or a group, and so a label and a variable.
absl::Status check_name(std::string_view name);

}  // namespace berth::qrm
