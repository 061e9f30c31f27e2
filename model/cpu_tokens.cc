#include "model/cpu_tokens.h"

#include <fmt/format.h>

#include "base/text.h"

namespace berth {

std::optional<CpuToken> CpuToken::parse(std::string_view id) {
  constexpr std::string_view kBeforeNode = "berth-numa";
  constexpr std::string_view kBeforeIndex = "-token";
  if (!id.starts_with(kBeforeNode)) return std::nullopt;
  const std::size_t middle = id.find(kBeforeIndex);
  if (middle == std::string_view::npos) return std::nullopt;
  const auto node = parse_number<std::uint16_t>(id.substr(0, middle).substr(kBeforeNode.size()));
  const auto index = parse_number<std::uint16_t>(id.substr(middle + kBeforeIndex.size()));
  const CpuToken token{.node = node.value_or(0), .index = index.value_or(0)};
  return token.str() == id ? std::optional(token) : std::nullopt;
}

std::string CpuToken::str() const { return fmt::format("berth-numa{}-token{}", node, index); }

CpuTokens cpu_tokens_in(const std::vector<DeviceRef>& devices) {
  CpuTokens tokens;
  for (const DeviceRef& device : devices) {
    if (const auto token = CpuToken::parse(device.id)) tokens.insert(*token);
  }
  return tokens;
}

CpuTokens cpu_tokens_of(const Topology& topology) {
  CpuTokens tokens;
  for (const NumaNode& node : topology.nodes) {
    for (int index = 0; index < node.cpus.size(); ++index)
      tokens.insert({.node = node.id, .index = index});
  }
  return tokens;
}

CpuCounts count_by_node(const CpuTokens& tokens) {
  CpuCounts counts;
  for (const CpuToken& token : tokens) ++counts[token.node];
  return counts;
}

}  // namespace berth
