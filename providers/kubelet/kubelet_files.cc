#include "providers/kubelet/kubelet_files.h"

#include "base/os/log.h"
#include "base/status.h"
#include "providers/kubelet/checkpoints.h"
#include "providers/kubelet/settings.h"

namespace berth {
namespace {

// Rereads a checkpoint only when its file has changed, and tells whether it has.
template <typename Checkpoint, typename Read>
bool refresh(const std::string& path, std::optional<FileIdentity>& known,
             std::optional<Checkpoint>& checkpoint, Read read) {
  const FileIdentity file = identify(path).value_or(FileIdentity());
  if (known == file) return false;
  const bool was_unreadable = known && !checkpoint && known != FileIdentity();
  known = file;
  const auto result = read(path);
  checkpoint = result.ok() ? std::optional(*result) : std::nullopt;
  if (!result.ok() && !absl::IsNotFound(result.status()) && !was_unreadable) {
    log::warning("a kubelet checkpoint is unknown: " + message_of(result.status()));
  }
  return true;
}

}  // namespace

void KubeletFiles::read_settings(const std::string& socket) {
  const std::string socket_directory = parent_of(socket);
  directory_ = base_name(socket_directory) == "pod-resources" ? parent_of(socket_directory)
                                                              : root_.resolve("/var/lib/kubelet");
  // The device plugins' directory stays put when the kubelet's root is moved.
  plugin_directory_ = directory_ + "/device-plugins";
  if (!is_directory(plugin_directory_))
    plugin_directory_ = root_.resolve("/var/lib/kubelet/device-plugins");
  std::vector<std::string> problems;
  state_.settings = read_kubelet_settings(root_, directory_, problems);
  for (const std::string& problem : problems)
    log::warning("the kubelet's settings are unknown: " + problem);
}

bool KubeletFiles::refresh_checkpoints() {
  bool changed = refresh(directory_ + '/' + kCpuCheckpointName, cpu_file_, state_.cpu_checkpoint,
                         read_cpu_checkpoint);
  changed |= refresh(directory_ + '/' + kMemoryCheckpointName, memory_file_,
                     state_.memory_checkpoint, read_memory_checkpoint);
  changed |= refresh(plugin_directory_ + '/' + kDeviceCheckpointName, device_file_,
                     state_.device_checkpoint, read_device_checkpoint);
  return changed;
}

}  // namespace berth
