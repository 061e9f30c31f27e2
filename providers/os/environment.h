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

}  // namespace berth
