#include "cli/terminal.h"

#include <cstdio>
#include <cstdlib>

#include "model/text.h"
#include "providers/os/descriptor.h"

namespace berth::cli {

absl::Status print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0)
    return absl::OkStatus();
  return errno_status("standard output");
}

void note(std::string_view text) {
  for (const std::string_view line : split(text, '\n'))
    std::fputs(("berth: " + printable(line) + '\n').c_str(), stderr);
}

bool wants_colour() {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets it.
    return std::string_view(value != nullptr ? value : "");
  };
  return ::isatty(STDOUT_FILENO) == 1 && variable("NO_COLOR").empty() && variable("TERM") != "dumb";
}

}  // namespace berth::cli
