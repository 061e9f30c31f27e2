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

// The path of the running binary, valid even if an upgrade has replaced its file. If a launcher
// started the binary through the dynamic loader, this is the path that the launcher supplies.
inline std::string own_program() {
  const std::string launcher = environment_variable("BERTH_SELF");
  return launcher.empty() ? "/proc/self/exe" : launcher;
}

}  // namespace berth
