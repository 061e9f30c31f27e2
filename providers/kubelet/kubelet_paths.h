#pragma once

// Where the kubelet serves, and which runtime it uses.

#include <string>
#include <vector>

#include "base/os/host_root.h"
#include "base/units.h"

namespace berth {

// The pod-resources sockets of the known distributions.
std::vector<std::string> usual_kubelet_sockets(const HostRoot& root);

// Goes by the kubelet's own flags and config, where those can be seen. Finding them means searching
// /proc, so it looks again only now and then. For one thread.
class KubeletPathFinder {
 public:
  explicit KubeletPathFinder(HostRoot root) : root_(std::move(root)) {}

  // The sockets to try, in order: the `configured` ones, or if there are none, the kubelet's own
  // and then the usual ones.
  std::vector<std::string> kubelet_sockets(const std::vector<std::string>& configured);
  // Of those, where the kubelet serves or will when it starts: the first that exists, or else the
  // first whose directory does.
  std::string likely_kubelet_socket(const std::vector<std::string>& configured);
  // A path of the host. Empty if it is unknown.
  const std::string& runtime_socket();

 private:
  void search_if_due();

  HostRoot root_;
  std::string root_dir_;
  std::string runtime_socket_;
  int searches_ = 0;
  TimePoint next_search_;
  std::vector<std::string> sockets_;
  TimePoint next_resolve_;
};

}  // namespace berth
