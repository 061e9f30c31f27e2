#include <sys/stat.h>

#include "agent/daemon/daemon.h"
#include "base/os/process_setup.h"
#include "base/status.h"
#include "cli/commands.h"

namespace berth::cli {

Outcome run(const Arguments& arguments) {
  prepare_process();
  ::umask(0027);  // What the agent writes is closed to others.
  const Signals signals;
  ASSIGN_OR_RETURN(auto daemon, Daemon::start(arguments.config_source()));
  daemon->run(signals);
  const std::jthread watchdog =
      force_exit_after(std::chrono::milliseconds(1500), static_cast<int>(Answer::kBad));
  daemon.reset();
  return Answer::kFine;
}

}  // namespace berth::cli
