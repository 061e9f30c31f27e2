#include "base/os/footprint.h"

#include <link.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <span>

namespace berth {
namespace {

// Only segments that are never written, so that they equal their files.
int unmap_constant_segments(dl_phdr_info* object, std::size_t /*size*/, void* /*data*/) {
  const auto page = static_cast<std::uintptr_t>(::sysconf(_SC_PAGESIZE));
  for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) != 0) continue;
    const std::uintptr_t start = object->dlpi_addr + segment.p_vaddr;
    const std::uintptr_t first = (start + page - 1) / page * page;
    const std::uintptr_t end = (start + segment.p_filesz) / page * page;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader tells addresses as numbers.
    if (first < end) ::madvise(reinterpret_cast<void*>(first), end - first, MADV_DONTNEED);
  }
  return 0;
}

}  // namespace

void prepare_process() {
  // NOLINTBEGIN(concurrency-mt-unsafe)
  // An arena for each thread would cost megabytes, and the threads are almost always asleep.
  ::mallopt(M_ARENA_MAX, 1);
  // Else glibc raises this after one huge reply, and never gives that memory back.
  ::mallopt(M_MMAP_THRESHOLD, 1024 * 1024);
  // And each poll would grow and shrink the heap, and fault its pages in again.
  ::mallopt(M_TRIM_THRESHOLD, 2 * 1024 * 1024);
  // NOLINTEND(concurrency-mt-unsafe)

  // The usual 1,024 are fewer than the servers may have clients.
  constexpr rlim_t kDescriptors = 16'384;
  if (rlimit files{}; ::getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = std::max(files.rlim_cur, std::min(files.rlim_max, kDescriptors));
    ::setrlimit(RLIMIT_NOFILE, &files);
  }
}

void release_unused_pages() {
  ::malloc_trim(0);
  ::dl_iterate_phdr(unmap_constant_segments, nullptr);
}

}  // namespace berth
