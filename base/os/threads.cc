#include "base/os/threads.h"

#include <fmt/format.h>

#include <atomic>

#include "base/os/log.h"
#include "base/os/waiter.h"

namespace berth {
namespace {

std::atomic<std::uint64_t> caught_exceptions = 0;

}  // namespace

absl::Status catch_exceptions(std::string_view what, const std::function<void()>& work) {
  try {
    work();
    return absl::OkStatus();
  } catch (const std::exception& error) {
    caught_exceptions.fetch_add(1, std::memory_order_relaxed);
    log::error(fmt::format("{} failed unexpectedly: {}", what, error.what()));
    return absl::InternalError(error.what());
  }
}

std::uint64_t exceptions_caught() { return caught_exceptions.load(std::memory_order_relaxed); }

std::jthread start_thread(std::string name, std::function<void(const std::stop_token&)> loop) {
  return std::jthread(
      [name = std::move(name), loop = std::move(loop)](const std::stop_token& stop) {
        constexpr std::size_t kLongestName = 15;
        ::pthread_setname_np(::pthread_self(), name.substr(0, kLongestName).c_str());
        while (!catch_exceptions(name, [&] { loop(stop); }).ok() && !stop.stop_requested())
          Waiter().wait_until(stop, Clock::now() + std::chrono::seconds(1));
      });
}

}  // namespace berth
