#pragma once

#include <string>
#include <utility>

#include "base/os/files.h"

namespace berth {

// Notices that a file has changed, by whatever means: rewritten, renamed over, or reached through
// a link that was swapped, as a ConfigMap's is.
class ConfigWatch {
 public:
  explicit ConfigWatch(std::string path)
      : path_(std::move(path)), loaded_(look()), seen_(loaded_) {}

  // Call this often. A change is reported once the file is the same in two checks in a row, so that
  // a half-written file is not loaded.
  bool changed(TimePoint now) {
    if (now < next_look_) return false;
    const FileIdentity current = look();
    const bool steady = current == std::exchange(seen_, current);
    next_look_ = now + (steady ? std::chrono::milliseconds(900) : std::chrono::milliseconds(200));
    return steady && current != std::exchange(loaded_, current);
  }
  // For when the file is about to be loaded anyway.
  void mark_loaded() { loaded_ = seen_ = look(); }
  // When to call changed() again, if a change is waiting to be confirmed.
  [[nodiscard]] TimePoint deadline() const {
    return seen_ != loaded_ ? next_look_ : TimePoint::max();
  }

 private:
  [[nodiscard]] FileIdentity look() const { return identify(path_).value_or(FileIdentity()); }

  std::string path_;
  FileIdentity loaded_;
  FileIdentity seen_;
  TimePoint next_look_;
};

}  // namespace berth
