#include "base/os/directory_watch.h"

#include <sys/inotify.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace berth {

DirectoryWatch::DirectoryWatch() : inotify_(::inotify_init1(IN_CLOEXEC | IN_NONBLOCK)) {}

void DirectoryWatch::watch(const std::vector<std::string>& directories) {
  std::vector<int> current;
  for (const std::string& directory : directories) {
    const int watch = ::inotify_add_watch(inotify_.get(), directory.c_str(),
                                          IN_CREATE | IN_MOVED_TO | IN_CLOSE_WRITE | IN_ONLYDIR);
    if (watch >= 0) current.push_back(watch);
  }
  for (const int old : watches_) {
    if (std::ranges::count(current, old) == 0) ::inotify_rm_watch(inotify_.get(), old);
  }
  watches_ = std::move(current);
}

std::vector<std::string> DirectoryWatch::changed_names() const {
  std::vector<std::string> names;
  std::array<char, 4096> buffer{};
  for (ssize_t size = 0; (size = ::read(inotify_.get(), buffer.data(), buffer.size())) > 0;) {
    for (std::size_t offset = 0; offset < static_cast<std::size_t>(size);) {
      inotify_event event{};
      std::memcpy(&event, &buffer.at(offset), sizeof event);
      offset += sizeof event;
      if (event.len > 0) names.emplace_back(&buffer.at(offset));
      offset += event.len;
    }
  }
  return names;
}

}  // namespace berth
