#include "base/os/process_setup.h"

#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/os/log.h"
#include "base/os/threads.h"
#include "base/os/waiter.h"

// Null unless the program is built with LeakSanitizer.
extern "C" [[gnu::weak]] void __lsan_do_leak_check();

namespace berth {

void prepare_process() {
  // NOLINTBEGIN(concurrency-mt-unsafe)
  // An arena for each thread would cost megabytes, and the threads are almost always asleep.
  ::mallopt(M_ARENA_MAX, 1);
  // Otherwise glibc raises this threshold after one huge reply, and never gives that memory back.
  ::mallopt(M_MMAP_THRESHOLD, 1024 * 1024);
  // Otherwise each poll would grow and shrink the heap, and fault its pages in again.
  ::mallopt(M_TRIM_THRESHOLD, 2 * 1024 * 1024);
  // NOLINTEND(concurrency-mt-unsafe)

  // The servers may have more clients than the usual limit of 1,024 descriptors.
  constexpr rlim_t kDescriptors = 16'384;
  if (rlimit files{}; ::getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = std::max(files.rlim_cur, std::min(files.rlim_max, kDescriptors));
    ::setrlimit(RLIMIT_NOFILE, &files);
  }
}

void return_free_memory() { ::malloc_trim(0); }

std::jthread force_exit_after(Duration limit, int status) {
  const TimePoint deadline = Clock::now() + limit;
  return start_thread("berth-shutdown", [=](const std::stop_token& stop) {
    for (const Waiter waiter; !stop.stop_requested(); waiter.wait_until(stop, deadline)) {
      if (Clock::now() < deadline) continue;
      ::alarm(1);  // In case it is the log that hangs.
      log::error("forcing the exit: a thread did not stop within " + format_duration(limit));
      std::_Exit(status);
    }
  });
}

void exit_process(int status) {
  // LeakSanitizer would check in an exit handler, which _Exit skips.
  if (__lsan_do_leak_check != nullptr) __lsan_do_leak_check();
  std::_Exit(status);
}

}  // namespace berth
