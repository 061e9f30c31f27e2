#include "providers/cgroup/usage.h"

#include <fmt/format.h>
#include <unistd.h>

#include <charconv>

#include "base/os/files.h"
#include "base/status.h"

namespace berth {
namespace {

// What follows `key` and a space or '=' at the start of a line.
std::optional<std::string_view> line_of(std::string_view text, std::string_view key) {
  for (std::size_t at = 0; (at = text.find(key, at)) != std::string_view::npos; at += key.size()) {
    const std::string_view rest = text.substr(at + key.size());
    if ((at == 0 || text[at - 1] == '\n') && (rest.starts_with(' ') || rest.starts_with('='))) {
      return rest.substr(1, rest.find('\n') - 1);
    }
  }
  return std::nullopt;
}

// "anon N0=4096 N1=0" on v2; "anon=1 N0=1 N1=0" on v1, where only another line counts children.
BytesByNode per_node(std::string_view text, const std::string& key, std::uint64_t unit) {
  BytesByNode bytes;
  const std::string_view line =
      line_of(text, "hierarchical_" + key).value_or(line_of(text, key).value_or(""));
  for (const std::string_view word : words(line)) {
    const std::size_t equals = word.find('=');
    if (!word.starts_with('N') || equals == std::string_view::npos) continue;
    const auto node = parse_number<int>(word.substr(1, equals - 1));
    const auto amount = parse_number<std::uint64_t>(word.substr(equals + 1));
    if (node && amount) bytes[*node] = *amount * unit;
  }
  return bytes;
}

void add_details(const CgroupTree& tree, const std::string& cgroup,
                 const std::vector<std::string>& hugepage_resources, Usage& usage) {
  for (const std::string& resource : hugepage_resources) {
    const auto text = read_attribute(
        fmt::format("{}/{}.numa_stat", tree.directory("hugetlb", cgroup), hugetlb_name(resource)));
    if (text) usage.hugepages[resource] = per_node(*text, "total", 1);
  }
  usage.throttling = read_container_throttling(tree, cgroup);
  usage.pressure = read_pressure(tree.directory("unified", cgroup));
}

}  // namespace

std::optional<Throttling> read_throttling(const std::string& directory) {
  const std::string text = read_attribute(directory + "/cpu.stat").value_or("");
  const auto number = [&](std::string_view key) {
    return parse_number<std::uint64_t>(line_of(text, key).value_or(""));
  };
  const auto periods = number("nr_periods");
  const auto throttled = number("nr_throttled");
  if (!periods || !throttled) return std::nullopt;
  const std::uint64_t microseconds =
      number("throttled_usec").value_or(number("throttled_time").value_or(0) / 1000);
  return Throttling{.periods = *periods,
                    .throttled_periods = *throttled,
                    .throttled_seconds = static_cast<double>(microseconds) / 1e6};
}

// "some avg10=0.00 avg60=1.50 avg300=0.00 total=12345"
std::optional<Pressure> read_pressure(const std::string& directory) {
  const std::string text = read_attribute(directory + "/cpu.pressure").value_or("");
  std::map<std::string_view, double> values;
  for (const std::string_view word : words(line_of(text, "some").value_or(""))) {
    const std::string_view number = word.substr(word.find('=') + 1);
    std::from_chars(number.data(), number.data() + number.size(),
                    values[word.substr(0, word.find('='))]);
  }
  if (!values.contains("total")) return std::nullopt;
  return Pressure{.recent_ratio = values["avg60"] / 100, .total_seconds = values["total"] / 1e6};
}

std::optional<Throttling> read_container_throttling(const CgroupTree& tree,
                                                    const std::string& cgroup) {
  const std::string cpu = tree.directory("cpu", cgroup);
  // Throttling is counted only in the cgroup that has the limit.
  const auto child = read_throttling(cpu + kCrunChild);
  return child && child->periods > 0 ? child : read_throttling(cpu);
}

absl::StatusOr<UsageReading> read_usage(const HostRoot& root,
                                        const std::vector<UsageTarget>& targets,
                                        const std::vector<std::string>& hugepage_resources) {
  ASSIGN_OR_RETURN(const CgroupTree tree, CgroupTree::find(root));
  const std::uint64_t unit = tree.is_v1() ? static_cast<std::uint64_t>(::getpagesize()) : 1;
  UsageReading reading;
  for (const UsageTarget& target : targets) {
    const std::string memory =
        read_attribute(tree.directory("memory", target.cgroup) + "/memory.numa_stat").value_or("");
    Usage usage{.anonymous = per_node(memory, "anon", unit),
                .file = per_node(memory, "file", unit)};
    if (target.detailed) add_details(tree, target.cgroup, hugepage_resources, usage);
    if (usage != Usage()) reading.containers[target.container_id] = std::move(usage);
  }
  return reading;
}

}  // namespace berth
