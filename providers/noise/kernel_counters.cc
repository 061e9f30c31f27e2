#include "providers/noise/kernel_counters.h"

#include "base/text.h"

namespace berth {
namespace {

// Calls visit(cpu, the line's words) for each line that starts with "cpuN".
template <typename Visit>
void for_each_cpu_line(std::string_view text, const Visit& visit) {
  for (const std::string_view line : split(text, '\n')) {
    if (!line.starts_with("cpu")) continue;
    const std::vector<std::string_view> fields = words(line);
    if (const auto cpu = parse_number<int>(fields[0].substr(3))) visit(*cpu, fields);
  }
}

std::optional<std::uint64_t> number_at(const std::vector<std::string_view>& fields,
                                       std::size_t position) {
  return position < fields.size() ? parse_number<std::uint64_t>(fields[position]) : std::nullopt;
}

}  // namespace

std::map<int, std::uint64_t> parse_cpu_arrivals(std::string_view text) {
  std::map<int, std::uint64_t> arrivals;
  for_each_cpu_line(text, [&](int cpu, const auto& fields) {
    if (const auto count = number_at(fields, 9)) arrivals[cpu] = *count;
  });
  return arrivals;
}

ProcStat parse_proc_stat(std::string_view text) {
  constexpr double kTicksPerSecond = 100;
  ProcStat stat;
  for_each_cpu_line(text, [&](int cpu, const auto& fields) {
    if (const auto ticks = number_at(fields, 8))
      stat.steal_seconds[cpu] = static_cast<double>(*ticks) / kTicksPerSecond;
  });
  const std::size_t start = text.find("\nintr ");
  if (start == std::string_view::npos) return stat;
  const std::vector<std::string_view> fields =
      words(text.substr(start, text.find('\n', start + 1) - start));
  // The line's name and the sum come first.
  for (std::size_t i = 2; i < fields.size(); ++i)
    stat.interrupts.push_back(static_cast<std::uint32_t>(number_at(fields, i).value_or(0)));
  return stat;
}

std::optional<ThreadCounters> parse_thread_counters(std::string_view text) {
  const std::vector<std::string_view> fields = words(text);
  const auto arrivals = number_at(fields, 2);
  if (!arrivals) return std::nullopt;
  return ThreadCounters{number_at(fields, 0).value_or(0), number_at(fields, 1).value_or(0),
                        *arrivals};
}

std::optional<ThreadFacts> parse_thread_facts(std::string_view text) {
  constexpr std::uint64_t kKernelThreadFlag = 0x00200000;
  // The command is the second field, and may hold anything.
  const std::size_t open = text.find('(');
  const std::size_t close = text.rfind(')');
  if (close == std::string_view::npos || open > close) return std::nullopt;
  const std::vector<std::string_view> rest = words(text.substr(close + 1));
  const auto field = [&](std::size_t number) { return number_at(rest, number - 3); };
  const auto cpu = field(39);
  if (!cpu || *cpu > kMaxId) return std::nullopt;
  return ThreadFacts{.command = excerpt(text.substr(open + 1, close - open - 1)),
                     .is_kernel_thread = (field(9).value_or(0) & kKernelThreadFlag) != 0,
                     .start_time = field(22).value_or(0),
                     .last_cpu = static_cast<int>(*cpu)};
}

std::optional<CpuSet> parse_cpu_mask(std::string_view text) {
  std::string digits(trim(text));
  std::erase(digits, ',');
  if (digits.empty() || digits.size() > (kMaxId + 1) / 4) return std::nullopt;
  CpuSet cpus;
  for (int place = 0; place < std::ssize(digits); ++place) {
    const auto digit = parse_number<unsigned>({&digits[digits.size() - 1 - place], 1}, 16);
    if (!digit) return std::nullopt;
    for (int bit = 0; bit < 4; ++bit) {
      if ((*digit >> bit & 1U) != 0) cpus.insert((4 * place) + bit);
    }
  }
  return cpus;
}

}  // namespace berth
