#include "cli/terminal.h"

#include <cstdio>

#include "base/os/descriptor.h"
#include "base/os/environment.h"
#include "base/text.h"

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

void show_progress(std::string_view text) {
  if (::isatty(STDERR_FILENO) == 1 && environment_variable("TERM") != "dumb")
    std::fputs(("\033[K" + std::string(text) + '\r').c_str(), stderr);
}

bool wants_colour() {
  return ::isatty(STDOUT_FILENO) == 1 && environment_variable("NO_COLOR").empty() &&
         environment_variable("TERM") != "dumb";
}

}  // namespace berth::cli
