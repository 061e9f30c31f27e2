#include <malloc.h>
#include <sys/stat.h>

#include "agent/daemon/daemon.h"
#include "cli/commands.h"
#include "model/status.h"

namespace berth::cli {

Outcome run(const Arguments& arguments) {
  // NOLINTBEGIN(concurrency-mt-unsafe): there is one thread yet.
  // An arena for each thread would cost megabytes, and the threads are almost always asleep.
  ::mallopt(M_ARENA_MAX, 1);
  // Else glibc raises this after one huge reply, and never gives that memory back.
  ::mallopt(M_MMAP_THRESHOLD, 1024 * 1024);
  // And each poll would grow and shrink the heap, and fault its pages in again.
  ::mallopt(M_TRIM_THRESHOLD, 2 * 1024 * 1024);
  // NOLINTEND(concurrency-mt-unsafe)
  // A socket is closed to others from the moment that it is bound.
  ::umask(0027);

  const Signals signals;
  ASSIGN_OR_RETURN(const auto daemon, Daemon::start(arguments.config_source()));
  daemon->run(signals);
  limit_shutdown(0);
  return Answer::kFine;
}

}  // namespace berth::cli
