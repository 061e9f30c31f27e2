#include "providers/kubelet/kubelet_paths.h"

#include <algorithm>

#include "base/backoff.h"
#include "base/os/files.h"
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

// Often at first, since after a boot the kubelet may start later than Berth.
void KubeletPathFinder::search_if_due() {
  constexpr Backoff kSearch{std::chrono::seconds(1), std::chrono::minutes(5)};
  if (Clock::now() < next_search_) return;
  next_search_ = Clock::now() + kSearch.after(++searches_);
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
  search_if_due();
  std::vector<std::string> sockets = usual_kubelet_sockets(root_);
  if (!root_dir_.empty()) sockets.insert(sockets.begin(), socket_below(root_, root_dir_));
  return sockets;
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
