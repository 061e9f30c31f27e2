#include "base/os/host_root.h"

#include <algorithm>

#include "base/os/files.h"

namespace berth {

HostRoot::HostRoot(std::string_view directory)
    : prefix_(directory.substr(0, directory.find_last_not_of('/') + 1)) {}

std::string HostRoot::path(std::string_view host_path) const {
  return prefix_ + std::string(host_path);
}

std::string HostRoot::resolve(std::string_view host_path) const {
  if (prefix_.empty()) return std::string(host_path);
  std::string done;
  std::string rest(host_path);
  for (int links_left = 40; !rest.empty();) {  // The kernel's own limit.
    const std::string name = rest.substr(0, rest.find('/'));
    rest.erase(0, name.size() + 1);
    if (name.empty() || name == ".") continue;
    if (name == "..") {
      done.erase(std::min(done.rfind('/'), done.size()));
      continue;
    }
    const std::string target = read_link(path(done) + '/' += name);
    if (target.empty() || links_left-- <= 0) {
      done += '/' + name;
      continue;
    }
    if (target.starts_with('/')) done.clear();
    rest.insert(0, target + '/');
  }
  return path(done);
}

}  // namespace berth
