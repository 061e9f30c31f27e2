#pragma once

#include <string>
#include <vector>

#include "base/os/descriptor.h"

namespace berth {

// Reports which files appear or are rewritten in some directories. Callers must still poll: if
// inotify is exhausted or a directory is missing, it reports nothing.
class DirectoryWatch {
 public:
  DirectoryWatch();

  // Replaces the watched set. Call it again when a directory may have been made anew.
  void watch(const std::vector<std::string>& directories);
  // The names, without their directories, that changed since the last call. Never blocks.
  [[nodiscard]] std::vector<std::string> changed_names() const;
  // Readable when there are changes.
  [[nodiscard]] int descriptor() const { return inotify_.get(); }

 private:
  Descriptor inotify_;
  std::vector<int> watches_;
};

}  // namespace berth
