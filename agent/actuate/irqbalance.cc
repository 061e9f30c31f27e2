#include "agent/actuate/irqbalance.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/socket.h>

#include <array>

#include "base/os/unix_socket.h"
#include "base/os/waiter.h"
#include "base/status.h"
#include "providers/noise/kernel_counters.h"

namespace berth {
namespace {

// One command on a connection of its own. irqbalance hangs up once it has acted.
absl::StatusOr<std::string> send_to_irqbalance(const std::string& socket,
                                               const std::string& command) {
  // It would cut a longer one short without a word.
  constexpr std::size_t kLongestCommand = 499;
  if (command.size() > kLongestCommand)
    return absl::OutOfRangeError("the list is longer than irqbalance takes");
  ASSIGN_OR_RETURN(const Descriptor connection, connect_socket(socket));
  if (::send(connection.get(), command.data(), command.size(), MSG_NOSIGNAL) != std::ssize(command))
    return errno_status(socket);
  const Waiter waiter;
  std::string answer;
  for (const TimePoint deadline = Clock::now() + std::chrono::seconds(1);
       Clock::now() < deadline && answer.size() < kMiB;) {
    waiter.wait_until(deadline, {connection.get()});
    std::array<char, 4096> buffer{};
    const ssize_t count = ::read(connection.get(), buffer.data(), buffer.size());
    if (count == 0) return answer;
    if (count < 0 && errno != EAGAIN) return errno_status(socket);
    if (count > 0) answer.append(buffer.data(), static_cast<std::size_t>(count));
  }
  return absl::DeadlineExceededError(socket + ": no answer in time");
}

}  // namespace

std::string find_irqbalance(const HostRoot& root) {
  const std::string folder = root.path("/run/irqbalance");
  for (const std::string& name : list_directory(folder)) {
    // One that was killed leaves its socket behind.
    std::string path = fmt::format("{}/{}", folder, name);
    if (name.ends_with(".sock") && !absl::IsNotFound(send_to_irqbalance(path, "setup").status()))
      return path;
  }
  return "";
}

// "SLEEP 10 IRQ 36 LOAD 0 DIFF 0 CLASS 0 BANNED 000000fc".
absl::StatusOr<IrqbalanceBans> parse_irqbalance_setup(std::string_view answer) {
  const std::vector<std::string_view> fields = words(trim(answer));
  IrqbalanceBans bans;
  for (std::size_t i = 0; i + 1 < fields.size(); ++i) {
    if (const auto number = parse_number<int>(fields[i + 1]); number && fields[i] == "IRQ")
      bans.interrupts.insert(*number);
    if (fields[i] != "BANNED") continue;
    const std::optional<CpuSet> cpus = parse_cpu_mask(fields[i + 1]);
    if (!cpus) break;
    bans.cpus = *cpus;
    return bans;
  }
  return absl::DataLossError(fmt::format("its answer '{}' names no banned CPUs", excerpt(answer)));
}

absl::StatusOr<IrqbalanceBans> ask_irqbalance(const std::string& socket) {
  ASSIGN_OR_RETURN(const std::string answer, send_to_irqbalance(socket, "setup"));
  return parse_irqbalance_setup(answer);
}

absl::Status ban_cpus(const std::string& socket, const CpuSet& cpus) {
  return send_to_irqbalance(socket, "settings cpus " + (cpus.empty() ? "NULL" : cpus.str()))
      .status();
}

absl::Status ban_interrupts(const std::string& socket, const std::set<int>& interrupts) {
  return send_to_irqbalance(
             socket, "settings ban irqs " +
                         (interrupts.empty() ? "NONE" : fmt::to_string(fmt::join(interrupts, " "))))
      .status();
}

}  // namespace berth
