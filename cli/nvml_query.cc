#include "providers/gpu/nvml_query.h"

#include <sys/prctl.h>

#include <csignal>

#include "base/os/descriptor.h"
#include "base/status.h"
#include "cli/commands.h"
#include "providers/gpu/gpu_messages.h"

namespace berth::cli {

// The child of NvmlProvider. It writes a facts.Gpus message, or the reason that it has none.
Outcome nvml_query(const Arguments& arguments) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  // The library may print, and that must not get into the answer.
  const Descriptor output(::dup(STDOUT_FILENO));
  ::dup2(STDERR_FILENO, STDOUT_FILENO);
  const auto reading = query_nvml(arguments.libraries, arguments.expected_gpus);
  const std::string answer =
      reading.ok() ? to_message(*reading).SerializeAsString() : message_of(reading.status());
  if (::write(output.get(), answer.data(), answer.size()) != std::ssize(answer))
    return errno_status("standard output");
  return reading.ok() ? Answer::kFine : Answer::kBad;
}

}  // namespace berth::cli
