#include "providers/kubelet/kubelet_paths.h"
#include "providers/kubelet/settings.h"
#include "providers/kubelet/settings_search.h"
#include "tests/support/fixtures.h"

namespace berth::test {
namespace {

std::string command_line(const Words& arguments) {
  std::string text;
  for (const std::string& argument : arguments) text += argument + '\0';
  return text;
}

TEST_CASE("the kubelet's settings") {
  const TemporaryDirectory folder;
  const std::string& root = folder.path();
  std::vector<std::string> problems;
  const auto read = [&] {
    FoundSettings found = find_kubelet_settings(HostRoot(root), root + "/var/lib/kubelet");
    problems.clear();
    if (!found.status.ok()) problems.emplace_back(found.status.message());
    return found.settings;
  };
  const std::string started =
      command_line({"/usr/bin/kubelet", "--v", "2", "--config", "/etc/k/config.yaml",
                    "--config-dir=/etc/k/d", "--reserved-cpus=4-5"});

  SUBCASE("flags beat drop-ins, which beat the file in order, which beats the defaults") {
    write_tree(
        root,
        {{"proc/77/cmdline", started},
         {"store/real.yaml",
          "cpuManagerPolicy: static\nreservedSystemCPUs: '0'\ntopologyManagerPolicy: best-effort\n"
          "cpuManagerPolicyOptions: {full-pcpus-only: 'true'}\n"},
         {"etc/k/d/10.conf",
          "topologyManagerPolicy: restricted\ncpuManagerPolicyOptions: {align-by-socket: "
          "'true'}\n"},
         {"etc/k/d/20.conf", R"({"topologyManagerPolicy": "single-numa-node"})"},
         {"etc/k/d/30.conf.bak", "topologyManagerPolicy: none\n"}});
    REQUIRE(::symlink("/store/real.yaml", (root + "/etc/k/config.yaml").c_str()) == 0);
    const KubeletSettings settings = read();
    CHECK(problems.empty());
    CHECK(settings.cpu_policy == "static");
    CHECK(settings.topology_policy == "single-numa-node");
    CHECK(settings.memory_policy == "None");
    CHECK(settings.reserved_cpus->str() == "4-5");
    CHECK(settings.has_cpu_option("full-pcpus-only"));
    CHECK(settings.has_cpu_option("align-by-socket"));

    KubeletSettings again;
    must(write_file(root + "/again.yaml", to_yaml(settings)));
    must(read_kubelet_config(root + "/again.yaml", again));
    fill_in_defaults(again);
    CHECK(again == settings);
  }
  SUBCASE("null in a drop-in restores the default, or removes a map's entry") {
    write_tree(root,
               {{"proc/77/cmdline", started},
                {"etc/k/config.yaml",
                 "topologyManagerPolicy: restricted\nreservedMemory: [{limits: {memory: 1Gi}}]\n"
                 "cpuManagerPolicyOptions: {full-pcpus-only: 'true', align-by-socket: 'true'}\n"
                 "systemReserved: {cpu: '1'}\n"},
                {"etc/k/d/a/10.conf",
                 "topologyManagerPolicy: null\nreservedMemory:\nsystemReserved: {}\n"
                 "cpuManagerPolicyOptions: {align-by-socket: ~}\n"}});
    const KubeletSettings settings = read();
    CHECK(settings.topology_policy == "none");
    CHECK_FALSE(settings.reserved_memory);
    CHECK(settings.cpu_options == PolicyOptions{{"full-pcpus-only", "true"}});
    CHECK(settings.system_reserved == PolicyOptions{{"cpu", "1"}});
  }
  SUBCASE("a file that cannot be read leaves all but the flags unknown") {
    write_tree(root,
               {{"proc/77/cmdline", started}, {"etc/k/config.yaml", "cpuManagerPolicy: [static"}});
    CHECK(read() == KubeletSettings{.reserved_cpus = CpuSet{4, 5}});
    CHECK(has(problems.at(0), "config.yaml"));
  }
  SUBCASE("with no process in sight, only what the usual file says is known") {
    write_tree(root, {{"var/lib/kubelet/config.yaml", "cpuManagerPolicy: static\n"},
                      {"proc/5/cmdline", command_line({"kubelet", "--cpu-manager-policy=none"})},
                      {"proc/5/cgroup", "0::/kubepods/podabc/impostor\n"}});
    CHECK(read() == KubeletSettings{.cpu_policy = "static", .flags_unseen = true});
  }
}

TEST_CASE("the settings are found on each distribution, with no process in sight") {
  using Files = std::vector<std::pair<std::string, std::string>>;
  const std::string right = "kind: KubeletConfiguration\ntopologyManagerPolicy: restricted\n";
  const std::string wrong = "kind: KubeletConfiguration\ntopologyManagerPolicy: best-effort\n";
  const std::string flag = "topology-manager-policy=restricted";
  const std::pair<std::string, std::string> kubeconfig = {"etc/kubernetes/kubelet.conf",
                                                          "kind: Config"};
  const std::vector<std::tuple<std::string, bool, Files>> cases = {
      {"kubeadm",
       false,
       {{"var/lib/kubelet/config.yaml", wrong},
        kubeconfig,
        {"var/lib/kubelet/kubeadm-flags.env",
         "KUBELET_KUBEADM_ARGS=\"--v=2 --" + flag + "\"\r\n"}}},
      {"k3s",
       false,
       {{"var/lib/rancher/k3s/agent/etc/kubelet.conf.d/00-k3s-defaults.conf", wrong},
        {"var/lib/rancher/k3s/agent/etc/kubelet.conf.d/20-cli-config-dir/a.conf", right}}},
      {"k3s with kubelet-arg",
       false,
       {{"var/lib/rancher/k3s/agent/etc/kubelet.conf.d/00.conf", wrong},
        {"etc/rancher/k3s/config.yaml", "kubelet-arg: [config=/unmounted.yaml]"},
        {"etc/rancher/k3s/config.yaml.d/a.yaml", "kubelet-arg+: " + flag}}},
      {"k3s before 1.32",
       false,
       {{"etc/rancher/k3s/config.yaml", "kubelet-arg: ['" + flag + "']"}}},
      {"RKE2", false, {{"var/lib/rancher/rke2/agent/etc/kubelet.conf.d/00.conf", right}}},
      {"k0s",
       false,
       {{"run/k0s/kubelet/config.yaml", right}, {"var/lib/k0s/kubelet-config.yaml", wrong}}},
      {"k0s before 1.32", false, {{"var/lib/k0s/kubelet-config.yaml", right}}},
      {"MicroK8s",
       true,
       {{"var/snap/microk8s/current/args/kubelet",
         "# --topology-manager-policy=none\n--topology-manager-policy \"restricted\"\n"}}},
      {"GKE", false, {{"home/kubernetes/kubelet-config.yaml", right}}},
      {"EKS",
       true,
       {{"etc/kubernetes/kubelet/config.json", wrong},
        {"etc/kubernetes/kubelet/config.json.d/40-nodeadm.conf", right},
        {"etc/eks/kubelet/environment",
         "NODEADM_KUBELET_ARGS=--config=/etc/kubernetes/kubelet/config.json"}}},
      {"AKS",
       false,
       {{"etc/default/kubelet",
         "KUBELET_FLAGS=--v=2 \\\n  --" + flag + "\nOTHER=--topology-manager-policy=none"}}},
      {"AKS with a config",
       false,
       {{"etc/default/kubeletconfig.json", right}, {"etc/default/kubelet", "KUBELET_FLAGS=--v=2"}}},
      {"Bottlerocket", false, {{"etc/kubernetes/kubelet/config", right}}},
      {"OpenShift",
       false,
       {{"etc/kubernetes/kubelet.conf", wrong}, {"etc/openshift/kubelet.conf.d/20.conf", right}}},
      {"Talos", false, {{"etc/kubernetes/kubelet.yaml", right}}}};
  for (const auto& one : cases) {
    const auto& [name, is_complete, files] = one;
    INFO(std::get<0>(one));
    const TemporaryDirectory root;
    write_tree(root.path(), files);
    const FoundSettings found = find_kubelet_settings(HostRoot(root.path()), "");
    CHECK(found.status.ok());
    CHECK(found.settings.topology_policy == "restricted");
    CHECK(found.settings.flags_unseen == !is_complete);
    CHECK(found.settings.cpu_policy.has_value() == is_complete);
  }
}

TEST_CASE("a wrapped config is unwrapped, and another kind is refused by name") {
  const auto merge = [](const std::string& text) {
    KubeletSettings settings;
    const auto coverage = merge_kubelet_config("file", text, settings);
    if (!coverage.ok()) return message_of(coverage.status());
    return settings.cpu_policy.value_or("unset") +
           (*coverage == ConfigCoverage::kWhole ? "" : ", in part");
  };
  CHECK(merge(R"({"kubeletconfig": {"cpuManagerPolicy": "static"}})") == "static");
  CHECK(merge("kind: ConfigMap\ndata:\n  kubelet: |\n    cpuManagerPolicy: static\n") == "static");
  CHECK(merge("kind: KubeletConfig\nspec: {kubeletConfig: {cpuManagerPolicy: static}}") ==
        "static, in part");
  CHECK(merge("kind: KubeletConfig\nspec: {autoSizingReserved: true}") == "unset, in part");
  CHECK(merge("---\n---\ncpuManagerPolicy: static\n---\n") == "static");
  CHECK(merge("data: {kubelet: 'cpuManagerPolicy: static'}") == "static");
  CHECK(
      merge("kind: InitConfiguration\n---\nkind: KubeletConfiguration\ncpuManagerPolicy: static") ==
      "static");
  CHECK(merge("") == "unset, in part");
  CHECK(merge("kubelet-arg: [cpu-manager-policy=static]") == "unset, in part");
  CHECK(merge("kind: Config\nclusters: []") == "file: is a kubeconfig, not a KubeletConfiguration");
  CHECK(merge("kind: ConfigMap\ndata: {other: x}") ==
        "file: is a ConfigMap, not a KubeletConfiguration");
  CHECK(merge("kind: ConfigMap\ndata: {kubelet: 'kind: Pod'}") ==
        "file: data.kubelet: is a Pod, not a KubeletConfiguration");
}

TEST_CASE("the kubelet's own root and runtime are preferred to the usual ones") {
  const TemporaryDirectory root;
  std::string own_root = "/data/kubelet";
  std::string runtime = "/data/cri.sock";
  SUBCASE("from its command line and config") {
    write_tree(
        root.path(),
        {{"proc/7/cmdline", command_line({"kubelet", "--root-dir", own_root, "--config=/k.yaml"})},
         {"k.yaml", "containerRuntimeEndpoint: unix://" + runtime}});
  }
  SUBCASE("from MicroK8s's file") {
    write_tree(
        root.path(),
        {{"var/snap/microk8s/current/args/kubelet",
          "--root-dir=${SNAP_COMMON}/k\n--container-runtime-endpoint=${SNAP_COMMON}/c.sock"}});
    own_root = "/var/snap/microk8s/common/k";
    runtime = "/var/snap/microk8s/common/c.sock";
  }
  const std::string socket = root.path() + own_root + "/pod-resources/kubelet.sock";
  must(write_file(socket, ""));
  write_tree(root.path(), {{"var/lib/kubelet/pod-resources/kubelet.sock", ""}});
  KubeletPathFinder finder{HostRoot(root.path())};
  CHECK(finder.likely_kubelet_socket({}) == socket);
  CHECK(finder.runtime_socket() == runtime);
  CHECK(finder.kubelet_sockets({"/given.sock"}) == Words{"/given.sock"});
}

}  // namespace
}  // namespace berth::test
