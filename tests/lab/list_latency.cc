// Times List on two sockets in turn, slowly enough for the kubelet's rate limit, and prints the
// median and p99 of each in microseconds.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <thread>

#include "base/rpc/client.h"

// usage: lab-list-latency SOCKET SOCKET
int main(int argc, char** argv) {
  using namespace std::chrono_literals;
  constexpr std::size_t kCalls = 300;
  if (argc != 3) return 2;
  const std::array clients = {berth::rpc::Client::connect(argv[1], {}),
                              berth::rpc::Client::connect(argv[2], {})};
  std::array<std::vector<berth::Duration>, 2> times;
  for (std::size_t call = 0; call < 2 * kCalls; ++call) {
    std::this_thread::sleep_for(25ms);
    const auto& client = clients.at(call % 2);
    const berth::TimePoint start = berth::Clock::now();
    const absl::Status status =
        client.ok() ? (*client)->call("/v1.PodResourcesLister/List", "", 10s).status()
                    : client.status();
    if (!status.ok()) {
      fmt::print(stderr, "{}\n", status.ToString());
      std::_Exit(1);
    }
    times.at(call % 2).push_back(berth::Clock::now() - start);
  }
  for (std::vector<berth::Duration>& own : times) {
    std::ranges::sort(own);
    fmt::print("{} {} ", own[kCalls / 2] / 1us, own[kCalls * 99 / 100] / 1us);
  }
  fmt::print("\n");
  std::fflush(stdout);
  std::_Exit(0);  // gRPC's threads are still running.
}
