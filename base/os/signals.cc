#include "base/os/signals.h"

#include <sys/signalfd.h>

#include <csignal>

namespace berth {

Signals::Signals() {
  sigset_t wanted;
  sigemptyset(&wanted);
  for (const int number : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&wanted, number);
  signals_ = Descriptor(::signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK));
  // Blocked and never read: a closed log pipe must not end the agent.
  sigaddset(&wanted, SIGPIPE);
  ::pthread_sigmask(SIG_BLOCK, &wanted, nullptr);
}

void Signals::unblock() {
  sigset_t none;
  sigemptyset(&none);
  ::pthread_sigmask(SIG_SETMASK, &none, nullptr);
}

std::optional<int> Signals::next() const {
  signalfd_siginfo signal{};
  if (::read(signals_.get(), &signal, sizeof signal) <= 0) return std::nullopt;
  return static_cast<int>(signal.ssi_signo);
}

}  // namespace berth
