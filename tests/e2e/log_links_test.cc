// Finding containers without the runtime's socket.

#include <fmt/format.h>

#include <filesystem>

#include "model/cgroup_path.h"
#include "providers/snapshot/formats.h"
#include "tests/support/fixtures.h"

namespace berth::test {
namespace {

struct NodeWithLogs : WholeNode {
  // As the kubelet does. The log itself is not there, as in a pod that mounts only the links.
  void link_log(const std::string& pod, const std::string& id = "") const {
    const CgroupOwner owner = cgroup_owner(node.cgroup_of(pod)).value_or(CgroupOwner());
    must(make_directories(links));
    std::filesystem::create_symlink(
        fmt::format("/var/log/pods/ml_{}_{}/main/0.log", pod, owner.pod_uid),
        fmt::format("{}/{}_ml_main-{}.log", links, pod, id.empty() ? owner.container_id : id));
  }
  [[nodiscard]] Words without_socket() const { return flags() + Words{"--runtime-socket=none"}; }

  std::string links = root.path() + "/var/log/containers";
};

TEST_CASE_FIXTURE(NodeWithLogs, "drift and usage need no runtime socket, given the logs' links") {
  link_log("trainer");
  link_log("trainer", std::string(64, 'e'));  // An attempt that has ended.
  // The kubelet cuts a long name short, and with it the id.
  link_log(
      "inference",
      cgroup_owner(node.cgroup_of("inference")).value_or(CgroupOwner()).container_id.substr(0, 20));
  must(write_file(links + "/notes.txt", ""));
  const Agent agent(without_socket() + Words{"--kernel-interval=100ms"});
  REQUIRE(eventually([&] { return agent.node().usage_size() == 2; }));
  must(write_file(node.cgroup_directory("trainer") + "/cpuset.cpus.effective", "0-63\n"));
  CHECK(eventually([&] { return has(summary(agent.node()), "cpuset_drift error trainer"); }));

  const std::string snapshot = root.path() + "/snapshot";
  REQUIRE(berth(Words{"snapshot", snapshot} + without_socket()).status == 0);
  CHECK(has(berth({"check", "--from", snapshot}).out, "cpuset_drift: ml/trainer/main"));
  CHECK(must(parse_cri(must(read_file(snapshot + "/cri.json")), {})).is_from_log_links);

  remove_tree(node.cgroup_directory("trainer"));
  CHECK(eventually([&] { return !has(summary(agent.node()), "cpuset_drift"); }));
}

}  // namespace
}  // namespace berth::test
