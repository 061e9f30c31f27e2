#include "providers/kubelet/distributions.h"

#include <algorithm>

#include "base/os/files.h"

namespace berth {
namespace {

const std::vector<Distribution>& all_distributions() {
  using enum Distribution::FlagFormat;
  static const std::vector<Distribution> distributions = {
      // kubeadm
      {.configs = {"/var/lib/kubelet/config.yaml"},
       .drop_ins = "/etc/kubernetes/kubelet.conf.d",
       .flag_files = {"/var/lib/kubelet/kubeadm-flags.env", "/etc/default/kubelet",
                      "/etc/sysconfig/kubelet"}},
      // k3s
      {.drop_ins = "/var/lib/rancher/k3s/agent/etc/kubelet.conf.d",
       .flag_files = {"/etc/rancher/k3s/config.yaml", "/etc/rancher/k3s/config.yaml.d"},
       .flag_format = kK3s},
      // RKE2
      {.drop_ins = "/var/lib/rancher/rke2/agent/etc/kubelet.conf.d",
       .flag_files = {"/etc/rancher/rke2/config.yaml", "/etc/rancher/rke2/config.yaml.d"},
       .flag_format = kK3s},
      // k0s, from 1.32 and before
      {.configs = {"/run/k0s/kubelet/config.yaml", "/var/lib/k0s/kubelet-config.yaml"}},
      // MicroK8s
      {.flag_files = {"/var/snap/microk8s/current/args/kubelet"},
       .flag_format = kMicroK8s,
       .has_all_flags_in_files = true},
      // GKE
      {.configs = {"/home/kubernetes/kubelet-config.yaml"}, .flag_files = {"/etc/default/kubelet"}},
      // EKS, on AL2023
      {.configs = {"/etc/kubernetes/kubelet/config.json"},
       .drop_ins = "/etc/kubernetes/kubelet/config.json.d",
       .flag_files = {"/etc/eks/kubelet/environment"},
       .has_all_flags_in_files = true},
      // Bottlerocket
      {.configs = {"/etc/kubernetes/kubelet/config"}},
      // Talos
      {.configs = {"/etc/kubernetes/kubelet.yaml"}},
      // AKS, whose nodes may have only flags
      {.configs = {"/etc/default/kubeletconfig.json"}, .flag_files = {"/etc/default/kubelet"}},
      // OpenShift. It comes last, since elsewhere this file is a kubeconfig.
      {.configs = {"/etc/kubernetes/kubelet.conf"}, .drop_ins = "/etc/openshift/kubelet.conf.d"},
  };
  return distributions;
}

}  // namespace

const Distribution* find_distribution(const HostRoot& root) {
  const auto is_there = [&](const std::string& path) {
    return !path.empty() && exists(root.resolve(path));
  };
  const auto has_config = [&](const Distribution& one) {
    if (!one.configs.empty()) return std::ranges::any_of(one.configs, is_there);
    return one.drop_ins.empty() ? std::ranges::any_of(one.flag_files, is_there)
                                : is_there(one.drop_ins);
  };
  // Several share a file of flags, so a config decides first.
  const auto has_flags = [&](const Distribution& one) {
    return std::ranges::any_of(one.flag_files, is_there) || is_there(one.drop_ins);
  };
  const std::vector<Distribution>& all = all_distributions();
  auto found = std::ranges::find_if(all, has_config);
  if (found == all.end()) found = std::ranges::find_if(all, has_flags);
  return found == all.end() ? nullptr : &*found;
}

}  // namespace berth
