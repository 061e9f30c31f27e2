#include "base/os/service_manager.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>

#include "base/os/environment.h"

namespace berth {

ServiceManager::ServiceManager() : address_(environment_variable("NOTIFY_SOCKET")) {
  if (address_.empty() || address_.size() >= sizeof(sockaddr_un::sun_path)) return;
  if (address_.front() == '@') address_.front() = '\0';  // An abstract socket.
  socket_ = Descriptor(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

void ServiceManager::alive(TimePoint now) {
  if (now < next_sign_) return;
  next_sign_ = now + std::chrono::milliseconds(900);
  tell("WATCHDOG=1");
}

void ServiceManager::tell(std::string_view state) const {
  if (!socket_.valid()) return;
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  address_.copy(address.sun_path, address_.size());
  ::sendto(socket_.get(), state.data(), state.size(), MSG_NOSIGNAL,
           reinterpret_cast<const sockaddr*>(&address),
           static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + address_.size()));
}

}  // namespace berth
