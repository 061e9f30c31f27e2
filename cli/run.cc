#include <sys/stat.h>

#include "agent/daemon/daemon.h"
#include "base/os/footprint.h"
#include "base/status.h"
#include "cli/commands.h"

namespace berth::cli {

Outcome run(const Arguments& arguments) {
  prepare_process();
  ::umask(0027);  // What the agent writes is closed to others.
  const Signals signals;
  // Much of the code runs once: the loader's, the command line's, and then that of starting.
  release_unused_pages();
  ASSIGN_OR_RETURN(const auto daemon, Daemon::start(arguments.config_source()));
  release_unused_pages();
  daemon->run(signals);
  limit_shutdown(0);
  return Answer::kFine;
}

}  // namespace berth::cli
