#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/os/files.h"
#include "base/os/host_root.h"
#include "model/kubelet.h"
#include "providers/dra/dra_files.h"

namespace berth {

// What the kubelet has on the disk, which is there even while it is down or has just started.
// Each file is read again only when it has changed.
class KubeletFiles {
 public:
  struct LastRead {
    std::optional<FileIdentity> file;
    absl::Status result;  // OK also if there is no such file.
  };

  explicit KubeletFiles(HostRoot root) : root_(std::move(root)), dra_(root_) {}

  // Reads the settings of the kubelet that serves, or would serve, on this socket.
  void read_settings(const std::string& socket);
  // Reads the files that have changed, and whatever could not be read before. Tells whether the
  // state may have changed.
  bool refresh();
  // For when the kubelet lists a DRA claim. Reads the CDI specs, if that has not begun.
  void expect_claims();

  [[nodiscard]] const KubeletState& state() const { return state_; }
  [[nodiscard]] const std::string& directory() const { return directory_; }
  [[nodiscard]] const std::string& plugin_directory() const { return plugin_directory_; }

 private:
  bool try_settings();
  bool look_for_edits();
  void remember_files(const std::vector<std::string>& paths);

  HostRoot root_;
  DraFiles dra_;
  std::string directory_;  // The kubelet's root directory, as the agent sees it.
  std::string plugin_directory_;
  KubeletState state_;
  int settings_failures_ = 0;
  TimePoint retry_settings_at_ = TimePoint::max();
  std::map<std::string, FileIdentity> settings_files_;  // By path.
  TimePoint look_for_edits_at_;
  LastRead cpu_file_;
  LastRead memory_file_;
  LastRead device_file_;
};

}  // namespace berth
