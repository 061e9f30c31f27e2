#include "tests/support/process_stats.h"

#include <fmt/format.h>

#include "tests/support/agent.h"

namespace berth::test {

Duration cpu_time(int pid) {
  clockid_t clock{};
  timespec own{};
  ::clock_getcpuclockid(pid, &clock);
  ::clock_gettime(clock, &own);
  const std::string stat = must(read_file(fmt::format("/proc/{}/stat", pid)));
  const std::vector<std::string_view> fields = words(stat);
  const long ticks =
      parse_number<long>(fields.at(15)).value() + parse_number<long>(fields.at(16)).value();
  return std::chrono::seconds(own.tv_sec) + std::chrono::nanoseconds(own.tv_nsec) +
         (Duration(1s) * ticks / ::sysconf(_SC_CLK_TCK));
}

double status_field(int pid, std::string_view name) {
  const std::string status = must(read_file(fmt::format("/proc/{}/status", pid)));
  // A process that has ended has no memory to tell of.
  const std::size_t at = status.find(name);
  return at == std::string::npos ? 0 : std::stod(status.substr(at + name.size()));
}

int descriptors_of(int pid) {
  return static_cast<int>(list_directory(fmt::format("/proc/{}/fd", pid)).size());
}

}  // namespace berth::test
