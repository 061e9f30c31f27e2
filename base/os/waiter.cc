#include "base/os/waiter.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <vector>

namespace berth {

Waiter::Waiter() : event_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {}

void Waiter::wake() const { ::eventfd_write(event_.get(), 1); }

bool Waiter::is_woken() const {
  pollfd event{.fd = event_.get(), .events = POLLIN, .revents = 0};
  return ::poll(&event, 1, 0) > 0;
}

void Waiter::wait_until(TimePoint deadline, std::initializer_list<int> descriptors) const {
  std::vector<pollfd> watched = {{.fd = event_.get(), .events = POLLIN, .revents = 0}};
  for (const int fd : descriptors) watched.push_back({.fd = fd, .events = POLLIN, .revents = 0});
  const Duration left =
      std::clamp<Duration>(deadline - Clock::now(), Duration::zero(), std::chrono::hours(1));
  ::poll(watched.data(), watched.size(),
         static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(left).count()));
  eventfd_t ignored = 0;
  if (watched[0].revents != 0) ::eventfd_read(event_.get(), &ignored);
}

void Waiter::wait_until(const std::stop_token& stop, TimePoint deadline,
                        std::initializer_list<int> descriptors) const {
  const std::stop_callback wake_on_stop(stop, [this] { wake(); });
  wait_until(deadline, descriptors);
}

}  // namespace berth
