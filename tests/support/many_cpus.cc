// Preloaded, it makes a program believe that the host has 256 CPUs.

#include <dlfcn.h>
#include <sys/sysinfo.h>
#include <unistd.h>

namespace {

constexpr int kCpus = 256;

}  // namespace

int get_nprocs() noexcept { return kCpus; }
int get_nprocs_conf() noexcept { return kCpus; }

long sysconf(int name) noexcept {
  if (name == _SC_NPROCESSORS_CONF || name == _SC_NPROCESSORS_ONLN) return kCpus;
  return reinterpret_cast<long (*)(int)>(::dlsym(RTLD_NEXT, "sysconf"))(name);
}
