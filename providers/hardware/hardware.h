#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <optional>
#include <set>
#include <string>

#include "base/units.h"
#include "model/kernel.h"
#include "model/topology.h"

namespace berth {

inline constexpr std::size_t kMostTopologyBytes = 64 * kMiB;

struct HardwareOrigin {
  std::string host_root = "/";
  std::string xml_file;  // Used in place of the host if set.
};

// Puts hwloc's settings in the environment; `fsroot` is empty for "/" and for XML. Each load does
// this itself, so call it only if other threads will start before the first load.
void prepare_hwloc(const std::string& fsroot);

absl::StatusOr<Topology> load_topology(const HardwareOrigin& origin);
// From hwloc XML. `path` is for messages.
absl::StatusOr<Topology> parse_topology(const std::string& path, std::string_view xml);
// hwloc XML that gives the same machine. It has no serial numbers.
absl::StatusOr<std::string> export_topology(const HardwareOrigin& origin);

// Empty unless the origin is the running kernel, the only one that libnuma can ask.
BytesByNode read_free_memory(const HardwareOrigin& origin, const Topology& topology);

// Keeps the topology, and loads it again when there is a sign that it has changed.
class HardwareProvider {
 public:
  explicit HardwareProvider(HardwareOrigin origin) : origin_(std::move(origin)) {}

  // `unknown_devices` are ids that should name hardware but do not resolve.
  absl::StatusOr<std::shared_ptr<const Topology>> read(
      const std::set<std::string>& unknown_devices);

 private:
  [[nodiscard]] std::string fingerprint() const;

  HardwareOrigin origin_;
  std::shared_ptr<const Topology> topology_;
  std::string fingerprint_;
  std::set<std::string> looked_for_;
};

}  // namespace berth
