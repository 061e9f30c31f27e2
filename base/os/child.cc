#include "base/os/child.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <thread>

#include "base/os/waiter.h"

namespace berth {
namespace {

std::vector<char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size());
  // exec does not write to them.
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  return pointers;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Child>> Child::start(const std::vector<std::string>& arguments,
                                                    const Options& options) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return errno_status("pipe");
  Descriptor reader(ends[0]);
  const Descriptor writer(ends[1]);
  ::fcntl(reader.get(), F_SETFL, O_NONBLOCK);

  std::vector<char*> argv = c_strings(arguments);
  argv.push_back(nullptr);
  std::vector<char*> envp = c_strings(options.environment);
  for (char** entry = environ; *entry != nullptr; ++entry) envp.push_back(*entry);
  envp.push_back(nullptr);

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  if (!options.shares_input)
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&files, writer.get(), STDOUT_FILENO);
  if (!options.error_file.empty())
    posix_spawn_file_actions_addopen(&files, STDERR_FILENO, options.error_file.c_str(),
                                     O_WRONLY | O_CREAT | O_TRUNC, 0644);
  // A child stuck in a driver must not keep the agent's sockets and locks open after it exits.
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

  pid_t pid = 0;
  const int error = ::posix_spawnp(&pid, argv[0], &files, &attributes, argv.data(), envp.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) return errno_status("cannot run " + arguments[0], error);
  return std::make_unique<Child>(pid, std::move(reader));
}

Child::~Child() {
  signal(SIGKILL);
  wait(Clock::now() + std::chrono::milliseconds(200));
}

absl::Status Child::read_output(TimePoint deadline, const std::stop_token& stop) {
  std::array<char, 4096> buffer{};
  const Waiter waiter;
  while (text_.size() <= 64 * kMiB) {
    if (stop.stop_requested()) return absl::CancelledError("stopped");
    if (Clock::now() >= deadline) return absl::DeadlineExceededError("no answer in time");
    waiter.wait_until(stop, deadline, {output_.get()});
    const ssize_t count = ::read(output_.get(), buffer.data(), buffer.size());
    if (count == 0) return absl::OkStatus();
    if (count < 0 && errno == EAGAIN) continue;
    if (count < 0) return errno_status("reading from a child");
    text_.append(buffer.data(), static_cast<std::size_t>(count));
  }
  return absl::ResourceExhaustedError("more than 64Mi of output");
}

std::optional<int> Child::wait(TimePoint deadline, const std::stop_token& stop) {
  while (!status_) {
    int raw = 0;
    if (::waitpid(pid_, &raw, WNOHANG) == pid_) {
      status_ = WIFEXITED(raw) ? WEXITSTATUS(raw) : 128 + WTERMSIG(raw);
    } else if (Clock::now() >= deadline || stop.stop_requested()) {
      break;
    } else {
      // Polled, since a pidfd needs Linux 5.3.
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
  }
  return status_;
}

void Child::signal(int number) const {
  if (!status_) ::kill(pid_, number);
}

}  // namespace berth
