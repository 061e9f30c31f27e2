#include "providers/kubelet/kubelet_files.h"

#include <algorithm>

#include "base/backoff.h"
#include "base/os/log.h"
#include "base/status.h"
#include "providers/kubelet/checkpoints.h"
#include "providers/kubelet/settings_search.h"

namespace berth {
namespace {

// Reads a checkpoint if its file has changed or the last read failed, and tells whether it is new.
template <typename Checkpoint, typename Read>
bool refresh_checkpoint(const std::string& path, KubeletFiles::LastRead& last,
                        std::optional<Checkpoint>& checkpoint, Read read) {
  const FileIdentity file = identify(path).value_or(FileIdentity());
  if (last.file == file && last.result.ok()) return false;
  auto result = read(path);
  // The cause may pass while the file stays as it is, as a lack of descriptors does.
  const bool failed = !result.ok() && !absl::IsNotFound(result.status());
  const absl::Status now = failed ? result.status() : absl::OkStatus();
  const absl::Status before = std::exchange(last, {.file = file, .result = now}).result;
  if (failed && before.code() == now.code()) return false;
  if (failed) log::warning("a kubelet checkpoint is unknown: " + message_of(result.status()));
  checkpoint = result.ok() ? std::optional(*std::move(result)) : std::nullopt;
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
  settings_failures_ = 0;
  try_settings();
}

bool KubeletFiles::try_settings() {
  // Finding the settings means searching /proc, and a config that is not mounted never becomes
  // readable, so retries back off.
  constexpr Backoff kRetry{std::chrono::seconds(1), std::chrono::minutes(5)};
  const auto [settings, root_dir, files, status] = find_kubelet_settings(root_, directory_);
  remember_files(files);
  state_.edited_settings.reset();
  const KubeletSettings before = std::exchange(state_.settings, settings);
  note_if_malformed(kKubeletConfig, status, state_);
  if (!status.ok() && settings_failures_ == 0)
    log::warning("the kubelet's settings are unknown: " + message_of(status));
  retry_settings_at_ =
      status.ok() ? TimePoint::max() : Clock::now() + kRetry.after(++settings_failures_);
  return state_.settings != before;
}

void KubeletFiles::remember_files(const std::vector<std::string>& paths) {
  settings_files_.clear();
  for (const std::string& path : paths)
    settings_files_[path] = identify(path).value_or(FileIdentity());
}

// The running kubelet keeps its settings, but an edit may keep the next one from starting.
bool KubeletFiles::look_for_edits() {
  constexpr std::chrono::seconds kInterval(5);
  look_for_edits_at_ = Clock::now() + kInterval;
  const auto is_unchanged = [](const auto& file) {
    return identify(file.first).value_or(FileIdentity()) == file.second;
  };
  if (std::ranges::all_of(settings_files_, is_unchanged)) return false;
  const FoundSettings found = find_kubelet_settings(root_, directory_);
  remember_files(found.files);
  state_.edited_settings = found.settings;
  note_if_malformed(kKubeletConfig, found.status, state_);
  return true;
}

bool KubeletFiles::refresh() {
  bool changed = Clock::now() >= retry_settings_at_ && try_settings();
  changed |= Clock::now() >= look_for_edits_at_ && look_for_edits();
  changed |= refresh_checkpoint(directory_ + '/' + kCpuCheckpointName, cpu_file_,
                                state_.cpu_checkpoint, read_cpu_checkpoint);
  changed |= refresh_checkpoint(directory_ + '/' + kMemoryCheckpointName, memory_file_,
                                state_.memory_checkpoint, read_memory_checkpoint);
  changed |= refresh_checkpoint(plugin_directory_ + '/' + kDeviceCheckpointName, device_file_,
                                state_.device_checkpoint, read_device_checkpoint);
  note_if_malformed(kCpuCheckpointName, cpu_file_.result, state_);
  note_if_malformed(kMemoryCheckpointName, memory_file_.result, state_);
  changed |= dra_.refresh(directory_, state_.dra);
  return changed;
}

void KubeletFiles::expect_claims() {
  dra_.expect_claims();
  dra_.refresh(directory_, state_.dra);
}

}  // namespace berth
