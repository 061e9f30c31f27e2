#include "providers/gpu/nvml_provider.h"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>

#include "base/os/files.h"
#include "base/status.h"
#include "providers/gpu/gpu_messages.h"
#include "providers/process/process.h"

namespace berth {
namespace {

std::vector<std::string> usual_libraries(const HostRoot& root) {
  const std::string name = "libnvidia-ml.so.1";
  std::vector<std::string> paths;
  // The GPU operator's driver container comes first: if it runs, its driver is the loaded one.
  for (const char* prefix : {"/run/nvidia/driver/usr", "/run/nvidia/driver", "/usr", "",
                             "/home/kubernetes/bin/nvidia"}) {
    for (const char* folder :
         {"lib64", "lib/x86_64-linux-gnu", "lib/aarch64-linux-gnu", "lib",
          "lib/x86_64-linux-gnu/nvidia/current", "lib/aarch64-linux-gnu/nvidia/current"}) {
      const std::string path = root.resolve(fmt::format("{}/{}/{}", prefix, folder, name));
      if (exists(path) && std::ranges::count(paths, path) == 0) paths.push_back(path);
    }
  }
  // The linker's cache finds it by its name.
  paths.push_back(name);
  return paths;
}

}  // namespace

absl::StatusOr<GpuReading> NvmlProvider::read(const NvmlOptions& options,
                                              const std::vector<std::string>& expected) {
  if (child_ && !child_->wait(Clock::now())) {
    return absl::UnavailableError(
        fmt::format("process {} is stuck in the driver; no other is started", child_->pid()));
  }
  std::vector<std::string> arguments = {options.program, "nvml-query"};
  for (const std::string& library :
       options.library.empty() ? usual_libraries(root_) : std::vector{options.library}) {
    arguments.push_back("--library=" + library);
  }
  for (const std::string& address : expected) arguments.push_back("--expect=" + address);
  ASSIGN_OR_RETURN(child_, Child::start(arguments, {}));

  const TimePoint deadline = Clock::now() + options.timeout;
  const std::optional<int> status = child_->read_output(deadline, options.stop).ok()
                                        ? child_->wait(deadline, options.stop)
                                        : std::nullopt;
  if (!status) {
    child_->signal(SIGKILL);
    child_->wait(Clock::now() + std::chrono::milliseconds(200));
    return absl::DeadlineExceededError("no answer within " + format_duration(options.timeout));
  }
  if (*status > 128)
    return absl::InternalError(fmt::format("NVML died of signal {}", *status - 128));
  if (*status != 0) return absl::UnavailableError(printable(trim(child_->output())));
  facts::Gpus message;
  if (!message.ParseFromString(child_->output()))
    return absl::DataLossError("NVML's answer is malformed");

  GpuReading reading = to_reading(message);
  for (GpuProcess& on_gpu : reading.processes) {
    const auto process = read_process(root_.path(fmt::format("/proc/{}", on_gpu.pid)));
    if (process && process->owner) on_gpu.container_id = process->owner->container_id;
  }
  return reading;
}

}  // namespace berth
