#include "providers/kubelet/kubelet_paths.h"

#include <algorithm>

#include "base/backoff.h"
#include "base/os/files.h"
#include "base/os/unix_socket.h"
#include "providers/kubelet/settings_search.h"

namespace berth {
namespace {

std::string socket_below(const HostRoot& root, const std::string& root_dir) {
  return root.resolve(root_dir) + "/pod-resources/kubelet.sock";
}

}  // namespace

std::vector<std::string> usual_kubelet_sockets(const HostRoot& root) {
  std::vector<std::string> sockets;
  for (const char* directory :
       {"/var/lib/kubelet", "/var/lib/k0s/kubelet", "/var/snap/microk8s/common/var/lib/kubelet",
        "/var/vcap/data/kubelet"}) {
    sockets.push_back(socket_below(root, directory));
  }
  return sockets;
}

// Often until the kubelet runs, since after a boot it may start later than Berth.
void KubeletPathFinder::search_if_due() {
  constexpr Duration kLongestPause = std::chrono::minutes(5);
  constexpr Backoff kSearch{std::chrono::seconds(1), kLongestPause};
  if (Clock::now() < next_search_) return;
  std::vector<std::string> sockets = usual_kubelet_sockets(root_);
  if (!root_dir_.empty()) sockets.push_back(socket_below(root_, root_dir_));
  const bool is_running =
      std::ranges::any_of(sockets, [](const std::string& path) { return probe_socket(path).ok(); });
  next_search_ = Clock::now() + (is_running ? kLongestPause : kSearch.after(++searches_));
  // What was found stays, for a kubelet that is restarting.
  const FoundSettings found = find_kubelet_settings(root_, "");
  if (!found.root_dir.empty()) root_dir_ = found.root_dir;
  std::string endpoint = found.settings.runtime_endpoint.value_or("");
  if (constexpr std::string_view kScheme = "unix://"; endpoint.starts_with(kScheme))
    endpoint.erase(0, kScheme.size());
  if (endpoint.starts_with('/')) runtime_socket_ = std::move(endpoint);
}

std::vector<std::string> KubeletPathFinder::kubelet_sockets(
    const std::vector<std::string>& configured) {
  if (!configured.empty()) return configured;
  // Following the links in all these paths takes twenty system calls, so not every poll does.
  if (Clock::now() < next_resolve_ && std::ranges::any_of(sockets_, exists)) return sockets_;
  next_resolve_ = Clock::now() + std::chrono::seconds(10);
  search_if_due();
  sockets_ = usual_kubelet_sockets(root_);
  if (!root_dir_.empty()) sockets_.insert(sockets_.begin(), socket_below(root_, root_dir_));
  return sockets_;
}

std::string KubeletPathFinder::likely_kubelet_socket(const std::vector<std::string>& configured) {
  const std::vector<std::string> sockets = kubelet_sockets(configured);
  auto found = std::ranges::find_if(sockets, exists);
  if (found == sockets.end())
    found = std::ranges::find_if(sockets,
                                 [](const std::string& path) { return exists(parent_of(path)); });
  return found != sockets.end() ? *found : sockets.front();
}

const std::string& KubeletPathFinder::runtime_socket() {
  search_if_due();
  return runtime_socket_;
}

}  // namespace berth
