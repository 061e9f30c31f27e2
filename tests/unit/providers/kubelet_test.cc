#include "providers/kubelet/checkpoints.h"
#include "providers/kubelet/replies.h"
#include "providers/kubelet/settling.h"
#include "tests/support/fixtures.h"

namespace berth::test {
namespace {

KubeletReading reading_of(const std::string& list_json,
                          const std::string& allocatable_json = "{}") {
  auto list = from_json<PodList>(list_json);
  auto allocatable = from_json<AllocatableReply>(allocatable_json);
  sort_reply(list);
  sort_reply(allocatable);
  KubeletReading reading = to_reading(list);
  reading.allocatable = to_allocatable(allocatable);
  return reading;
}

TEST_CASE("every shape of a device entry") {
  const Holdings held =
      reading_of(
          R"({"podResources": [{"name": "a", "containers": [{"cpuIds": [3, 1, -4, 9999999], "devices": [
      {"resourceName": "r/two", "deviceIds": ["x"], "topology": {"nodes": [{"ID": 1}]}},
      {"resourceName": "r/two", "deviceIds": ["x"], "topology": {"nodes": [{}]}},
      {"resourceName": "r/none", "deviceIds": ["x"]},
      {"resourceName": "r/minus", "deviceIds": ["b", "a"], "topology": {"nodes": [{"ID": -1}]}}]}]}]})")
          .pods.at(0)
          .containers.at(0)
          .holdings;
  CHECK(held.cpus.str() == "1,3");
  CHECK(held.impossible_cpus == std::vector<std::int64_t>{-4, 9999999});
  CHECK(held.devices == std::vector<DeviceRef>{{"r/minus", "a", {}},
                                               {"r/minus", "b", {}},
                                               {"r/none", "x", {}},
                                               {"r/two", "x", {0, 1}}});
}

TEST_CASE("a reply's digest ignores order, and nothing else") {
  const auto digest = [](const std::string& pods) {
    return digest_list(from_json<PodList>("{\"podResources\": [" + pods + "]}").SerializeAsString())
        .value()
        .hash;
  };
  const auto pod = [](const std::string& name, const std::string& cpus) {
    return R"({"name": ")" + name + R"(", "containers": [{"cpuIds": [)" + cpus + "]}]}";
  };
  const std::uint64_t original = digest(pod("a", "1, 2") + ',' + pod("b", "300"));
  CHECK(digest(pod("b", "300") + ',' + pod("a", "2, 1")) == original);
  CHECK(digest(pod("b", "1, 2") + ',' + pod("a", "300")) != original);
  CHECK(digest(pod("a", "1") + ',' + pod("b", "2, 300")) != original);
  CHECK(digest(pod("a", "0, 3") + ',' + pod("b", "300")) != original);

  const std::string real = must(read_file(recording("busy/list.pb")));
  const auto whole = digest_list(real);
  REQUIRE(whole);
  for (std::size_t i = 0; i < real.size(); ++i) {
    std::string changed = real;
    ++changed[i];
    REQUIRE(digest_list(changed) != whole);
    REQUIRE(digest_list(real.substr(0, i)) != whole);
  }
}

TEST_CASE("containers are sorted, unless their order decides which network gets which device") {
  const std::string device = R"("devices": [{"resourceName": "r/vf", "deviceIds": ["1"]}])";
  const auto first_of = [](const std::string& z, const std::string& a) {
    return reading_of(R"({"podResources": [{"containers": [{)" + z + R"("name": "z"}, {)" + a +
                      R"("name": "a"}]}]})")
        .pods[0]
        .containers[0]
        .name;
  };
  CHECK(first_of(device + ',', "") == "a");
  CHECK(first_of(device + ',', device + ',') == "z");
}

TEST_CASE("a settling kubelet's absences are filled from the earlier reading") {
  const KubeletReading earlier = reading_of(
      R"({"podResources": [{"name": "gone"}, {"name": "moved", "containers": [{"cpuIds": [3]}]},
          {"name": "partial", "containers": [{"cpuIds": [1]}]}, {"name": "same", "containers": [{"cpuIds": [2]}]}]})",
      R"({"cpuIds": [1, 2, 3], "memory": [{"memoryType": "memory", "size": 5}], "devices": [{"resourceName": "r", "deviceIds": ["a", "b"]}]})");
  KubeletReading now = reading_of(
      R"({"podResources": [{"name": "moved", "containers": [{"cpuIds": [4]}]}, {"name": "new"},
          {"name": "partial", "containers": [{}]}, {"name": "same", "containers": [{"cpuIds": [2]}]}]})",
      R"({"devices": [{"resourceName": "r", "deviceIds": ["b"]}]})");
  restore_unconfirmed(earlier, now);
  std::string pods;
  for (const Pod& pod : now.pods) {
    pods += pod.ref.name + (pod.containers.empty() ? "" : pod.containers[0].holdings.cpus.str()) +
            (pod.unconfirmed ? "? " : " ");
  }
  CHECK(pods == "gone? moved4 new partial1? same2 ");
  CHECK(now.allocatable->holdings == earlier.allocatable->holdings);
  CHECK(now.allocatable->unconfirmed);

  KubeletReading whole = earlier;
  restore_unconfirmed(earlier, whole);
  CHECK_FALSE(whole.allocatable->unconfirmed);
}

TEST_CASE("settling ends by the socket's age, whatever the wall clock does") {
  const WallTime wall = WallTime() + 1000h;
  const TimePoint now = TimePoint() + 1h;
  SettleTimer timer;
  const FileIdentity young{.inode = 1, .modified = wall - 5s};
  CHECK(timer.is_settling(young, 15s, wall, now));
  CHECK(timer.is_settling(young, 15s, wall + 1h, now + 9s));
  CHECK_FALSE(timer.is_settling(young, 15s, wall - 1h, now + 10s));
  CHECK_FALSE(timer.is_settling({.inode = 2, .modified = wall - 15s}, 15s, wall, now));
  const FileIdentity future{.inode = 3, .modified = wall + 1h};
  CHECK(timer.is_settling(future, 15s, wall, now));
  CHECK_FALSE(timer.is_settling(future, 15s, wall + 15s, now + 15s));
}

TEST_CASE("checkpoints") {
  const CpuCheckpoint cpu = must(read_cpu_checkpoint(recording("busy/cpu_manager_state")));
  CHECK(cpu.shared_pool.str() == "0,7");
  CHECK(cpu.entries.at("fe0d1ea7677f899ecb63155e66c4c1b0").at("setup").str() == "1");
  CHECK(must(read_memory_checkpoint(recording("busy/memory_manager_state"))).groups().empty());

  const TemporaryDirectory folder;
  const std::string file = folder.path() + "/state";
  must(write_file(
      file,
      R"({"policyName": "Static", "data": "new", "machineState": {"0": {"cells": [0, 1]}, "1": {"cells": [0, 1]}}})"));
  CHECK(must(read_memory_checkpoint(file)).groups() == std::vector<NodeSet>{{0, 1}});
  for (const char* bad :
       {"", "[]", R"({"policyName": 1})", R"({"policyName": "static", "defaultCpuSet": "x"})"}) {
    must(write_file(file, bad));
    CHECK(has(message_of(read_cpu_checkpoint(file).status()), file));
  }
}

}  // namespace
}  // namespace berth::test
