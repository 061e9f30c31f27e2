#pragma once

#include <algorithm>
#include <string>
#include <utility>

#include "base/os/files.h"

namespace berth {

// Says when to reload the config: on request, or when the file has changed, by whatever means:
// rewritten, renamed over, or reached through a link that was swapped, as a ConfigMap's is.
class ConfigWatch {
 public:
  explicit ConfigWatch(std::string path)
      : path_(std::move(path)), loaded_(look()), seen_(loaded_) {}

  // For SIGHUP. Any number of requests before the next reload count as one.
  void request() { is_requested_ = true; }
  // Call this often, and reload if it returns true.
  bool is_reload_due(TimePoint now) {
    if (now < paused_until_) return false;
    reload_began_ = now;
    if (!std::exchange(is_requested_, false)) return has_changed(now);
    loaded_ = seen_ = look();
    return true;
  }
  // Reloads then take at most a fifth of the loop's time, however often they are asked for.
  void pause_after_reload(TimePoint now) {
    paused_until_ =
        now + std::clamp<Duration>(4 * (now - reload_began_), std::chrono::milliseconds(100),
                                   std::chrono::seconds(5));
  }
  // When to call is_reload_due() again, if a reload is waiting.
  [[nodiscard]] TimePoint deadline() const {
    if (is_requested_) return paused_until_;
    return seen_ != loaded_ ? std::max(next_look_, paused_until_) : TimePoint::max();
  }

 private:
  // A change counts once the file is the same in two checks in a row, so that a half-written file
  // is not loaded.
  bool has_changed(TimePoint now) {
    if (now < next_look_) return false;
    const FileIdentity current = look();
    const bool steady = current == std::exchange(seen_, current);
    next_look_ = now + (steady ? std::chrono::milliseconds(900) : std::chrono::milliseconds(200));
    return steady && current != std::exchange(loaded_, current);
  }
  [[nodiscard]] FileIdentity look() const { return identify(path_).value_or(FileIdentity()); }

  std::string path_;
  FileIdentity loaded_;
  FileIdentity seen_;
  TimePoint next_look_;
  bool is_requested_ = false;
  TimePoint reload_began_;
  TimePoint paused_until_;
};

}  // namespace berth
