#pragma once

#include <cstdlib>
#include <string>

namespace berth {

// Empty if it is not set.
inline std::string environment_variable(const std::string& name) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the environment changes only before threads start.
  const char* value = std::getenv(name.c_str());
  return value != nullptr ? value : "";
}

// This very binary, even if an upgrade has replaced its file; unless a launcher has started us
// through the loader, and says how to do so again.
inline std::string own_program() {
  const std::string launcher = environment_variable("BERTH_SELF");
  return launcher.empty() ? "/proc/self/exe" : launcher;
}

}  // namespace berth
