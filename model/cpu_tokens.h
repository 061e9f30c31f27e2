#pragma once

// To steer the kubelet, Berth advertises the node's CPUs as a device-plugin resource. Each id of it
// is a token: the right to one CPU of a NUMA node, and not to any particular one.

#include <compare>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "model/identity.h"
#include "model/topology.h"

namespace berth {

struct CpuToken {
  int node = 0;
  int index = 0;  // Within the node.

  // Nothing for any other device's id.
  static std::optional<CpuToken> parse(std::string_view id);
  // "berth-numa1-token7".
  [[nodiscard]] std::string str() const;
  auto operator<=>(const CpuToken&) const = default;
};

using CpuTokens = std::set<CpuToken>;

// How many CPUs, by NUMA node id.
using CpuCounts = std::map<int, int>;

inline bool is_cpu_token(const DeviceRef& device) { return CpuToken::parse(device.id).has_value(); }

CpuTokens cpu_tokens_in(const std::vector<DeviceRef>& devices);
// One for each online CPU. The reserved ones count too, so the ids outlast a change of policy.
CpuTokens cpu_tokens_of(const Topology& topology);
CpuCounts count_by_node(const CpuTokens& tokens);

}  // namespace berth
