#include <doctest/doctest.h>
#include <sys/resource.h>

#include "agent/actuate/state_dir.h"
#include "agent/actuate/update_retry.h"
#include "agent/allocate/container_request.h"
#include "agent/allocate/expected_starts.h"
#include "agent/daemon/node_inspector.h"
#include "agent/plugins/nri/connection.h"
#include "agent/plugins/nri/nri_messages.h"
#include "providers/cgroup/pins.h"
#include "providers/ledger/ledger.h"
#include "tests/support/agent.h"
#include "tests/support/machines.h"
#include "tests/support/scene.h"
#include "tests/support/scripted_nri.h"
#include "ttrpc/session.h"

namespace berth::test {
namespace {

using allocate::KubeletDevices;
using allocate::may_have_gpu_hook;
using allocate::requested_milli;

TEST_CASE("a pin that does not take is sent ever less often, and a new one at once") {
  UpdateRetry retry;
  const auto is_sent = [&](const Pin& pin, const Pin& actual, TimePoint now) {
    if (retry.observe_is_in_force(pin, actual, now) || now < retry.next_send()) return false;
    retry.sending(now);
    return true;
  };
  const Pin wanted{.cpus = {1}};
  const Pin wrong{.cpus = {2}};
  const TimePoint start = TimePoint() + 1h;
  std::vector<int> sends;
  for (int second = 0; second < 1200; ++second) {
    if (is_sent(wanted, wrong, start + (second * 1s))) sends.push_back(second);
  }
  CHECK(sends == std::vector{0, 1, 3, 7, 15, 31, 63, 127, 255, 511, 811, 1111});
  CHECK(has(retry.complaint(), "does not take"));
  CHECK(is_sent({.cpus = {3}}, wrong, start + 1200s));
  CHECK_FALSE(is_sent({.cpus = {3}}, {.cpus = {3}, .mems = {0}}, start + 1201s));
  CHECK(retry.complaint().empty());
}

TEST_CASE("an update that has timed out is not sent again at once") {
  UpdateRetry retry;
  const TimePoint start = TimePoint() + 1h;
  retry.observe_is_in_force({.cpus = {1}}, {.cpus = {2}}, start);
  retry.sending(start);
  retry.finished("no answer", start + 30s);
  CHECK(retry.next_send() == start + 31s);
}

TEST_CASE("NRI is used only where connecting cannot deadlock the runtime") {
  const auto is_safe_to_connect = [](const char* name, const char* version) {
    return RuntimeVersion{name, version}.has_safe_nri();
  };
  for (const char* version : {"1.7.20", "v1.7.23-k3s2", "1.7.24~ds1", "v2.0.0", "2.4.0-beta.0"})
    CHECK(is_safe_to_connect("containerd", version));
  for (const char* version : {"1.7.19", "1.6.39", "1.7", "", "dev"})
    CHECK_FALSE(is_safe_to_connect("containerd", version));
  CHECK(is_safe_to_connect("cri-o", "1.31.0"));
  CHECK_FALSE(is_safe_to_connect("cri-o", "1.30.9"));
  CHECK_FALSE(is_safe_to_connect("docker", "28.0.0"));
}

TEST_CASE("every CPU request comes back from its shares") {
  for (int milli = 3; milli <= 256'000; ++milli) {
    if (requested_milli({.shares = std::int64_t{milli} * 1024 / 1000}, QosClass::kBurstable) !=
        static_cast<std::uint64_t>(milli))
      FAIL(milli);
  }
  CHECK(requested_milli({.shares = 2}, QosClass::kBestEffort) == 0);
  CHECK(requested_milli({.shares = 262'144, .quota = 30'000'000, .period = 100'000},
                        QosClass::kGuaranteed) == 300'000);
}

TEST_CASE("a hook is assumed when the variable has no device node, or nothing tells") {
  const KubeletDevices gpu{.devices = {{.resource = "nvidia.com/gpu", .id = "x"}}, .known = true};
  const KubeletDevices none{.known = true};
  CHECK(may_have_gpu_hook({.has_nvidia_variable = true}, none, {}));
  CHECK(may_have_gpu_hook({}, gpu, {}));
  CHECK_FALSE(may_have_gpu_hook({}, none, {}));
  CHECK_FALSE(
      may_have_gpu_hook({.has_nvidia_variable = true, .has_nvidia_device_file = true}, gpu, {}));
  RuntimeSpec spec;
  spec.see_device("/dev/nvidiactl");
  CHECK_FALSE(spec.has_nvidia_device_file);
}

TEST_CASE("hugepages come from the runtime or the pod's cgroup, and are otherwise unknown") {
  const TemporaryDirectory root;
  write_tree(root.path() + "/sys/fs/cgroup",
             {{"/cpuset/x", ""},
              {"/hugetlb/kubepods/poda/hugetlb.1GB.limit_in_bytes", "1073741824\n"},
              {"/hugetlb/kubepods/podb/hugetlb.1GB.limit_in_bytes", "9223372036854771712\n"},
              {"/cpuset/kubepods/poda/c/cpuset.cpus", "2-3"},
              {"/cpuset/kubepods/poda/c/cpuset.mems", "0"},
              {"/cpu/kubepods/poda/c/cpu.cfs_quota_us", "-1"}});
  const auto topology = std::make_shared<const Topology>(make_topology({}));
  const auto request_for = [&](const RuntimeSpec& container) {
    const auto inspected = NodeInspector(HostRoot(root.path()))
                               .inspect({.topology = topology, .containers = {container}}, {});
    return allocate::make_request(inspected.containers.at(0), {}, *topology, "");
  };
  const auto arrive = [&](const std::string& pod, const MemoryAmounts& told) {
    return request_for({.ref = {.pod = {.uid = pod}},
                        .cgroup = "/kubepods/pod" + pod + "/c",
                        .memory_limit = 1024,
                        .hugepages = told})
        .value();
  };
  CHECK(arrive("a", {}).container().request("hugepages-1Gi").str() == "1Gi");
  CHECK(arrive("a", {}).actual == Pin{{2, 3}, {0}, kNoQuota});
  CHECK(has(arrive("b", {}).container().memory_unknown, "hugepages-1Gi"));
  CHECK(arrive("b", {{"hugepages-1Gi", 0}}).container().memory_unknown.empty());
  CHECK_FALSE(
      request_for({.ref = {.pod = {.uid = "u"}}, .cgroup = "/system.slice/docker-1.scope"}));
}

TEST_CASE("a checkpoint that could not be read is read again, though it has not changed" *
          doctest::test_suite("a process with no free descriptor, which UBSan needs") *
          doctest::skip(kSanitized)) {
  const TemporaryDirectory root;
  write_tree(root.path(), {{"/var/lib/kubelet/cpu_manager_state", R"({"policyName": "none"})"}});
  KubeletFiles files{HostRoot(root.path())};
  files.read_settings(root.path() + "/var/lib/kubelet/pod-resources/kubelet.sock");
  rlimit limit{};
  REQUIRE(::getrlimit(RLIMIT_NOFILE, &limit) == 0);
  const rlimit no_descriptors{.rlim_cur = 0, .rlim_max = limit.rlim_max};
  ::setrlimit(RLIMIT_NOFILE, &no_descriptors);
  files.refresh();
  ::setrlimit(RLIMIT_NOFILE, &limit);
  REQUIRE_FALSE(files.state().cpu_checkpoint);
  CHECK(files.refresh());
  CHECK(files.state().cpu_checkpoint.value().policy == "none");
  CHECK_FALSE(files.refresh());
}

TEST_CASE("the runtime is answered in time even if the Allocator is stuck") {
  const TemporaryDirectory folder;
  std::mutex lock;
  ScriptedNri runtime(folder.path() + "/nri.sock", lock,
                      [] { return nri_api::SynchronizeRequest(); });
  const std::jthread plugin([&](const std::stop_token& stop) {
    serve_nri(folder.path() + "/nri.sock", [](const allocate::Event&) {}, stop).IgnoreError();
  });
  REQUIRE(eventually([&] {
    const std::lock_guard held(lock);
    return runtime.connected();
  }));
  const std::lock_guard held(lock);
  const auto reply = runtime.send("CreateContainer", 0, {});
  REQUIRE(reply.has_value());
  CHECK(reply->code == 0);
  CHECK(reply->payload.empty());
}

TEST_CASE("a ledger of format 1 opens whole, and any damage is seen") {
  const Placement placed{
      .allocation = {.owner = {{"ns", "pod", "uid"}, "main", "c"},
                     .cpu_class = CpuClass::kDedicated,
                     .pool = "p",
                     .requests = {{"cpu", Quantity(3)}},
                     .cpus = {2, 3, 4},
                     .idle = {5},
                     .groups = {{"rx", {2}}},
                     .mems = {0},
                     .memory = {{"memory", 1024, {0}}},
                     .devices = {{{.resource = "a.b/c", .id = "id", .nodes = {0}}, "rx", 100}},
                     .plugins = {"cpu"},
                     .environment = {{"A", "b"}},
                     .explanation = "why"},
      .sandbox_id = "s",
      .cgroup = "/kubepods/x",
      .original_quota = 300'000,
      .has_gpu_hook = true,
      .fixed_cpus = {7},
      .failure = "f",
      .caveat = "v"};
  const PlacementReading reading{
      .mode = Mode::kEnforce, .policy = "closest", .placements = {placed}};
  const TemporaryDirectory folder;
  const std::string path = ledger_path(folder.path());
  must(write_ledger(path, reading));
  CHECK(must(read_ledger(path)) == reading);
  CHECK(must(read_ledger("tests/data/ledger-1")) == reading);
  const std::string bytes = must(read_file(path));
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    std::string flipped = bytes;
    flipped[i] ^= 4;
    for (const std::string& damaged : {bytes.substr(0, i), flipped}) {
      must(write_file(path, damaged));
      REQUIRE(absl::IsDataLoss(read_ledger(path).status()));
    }
  }
}

TEST_CASE("the ledger keeps foreign cpusets, and has GPU memory where an older Berth finds it") {
  const PlacementReading reading{
      .mode = Mode::kEnforce,
      .placements = {{.allocation = {.mems = {0}}, .gpu_mems = {2}}},
      .foreign_cpusets = {{{{"ns", "pod", "uid"}, "main", "c"}, {4, 5}, true}}};
  CHECK(must(to_reading(to_message(reading))) == reading);
  CHECK(to_message(reading).entries(0).mems() == "0,2");
}

const std::string kTranscript = "../shared/facts/nri-transcript.txt";

TEST_SUITE("a capture of containerd's NRI, from ../shared/facts" *
           doctest::skip(!exists(kTranscript))) {
  TEST_CASE("its CreateContainer decodes to the container that was created") {
    ttrpc::Session session;
    std::vector<RuntimeSpec> created;
    bool from_runtime = false;
    const std::string text = must(read_file(kTranscript));
    for (const std::string_view line : split(text, '\n')) {
      if (line.find('>') == 1) from_runtime = line[0] == 'R';
      if (!from_runtime || line.find_first_not_of("0123456789abcdef") != std::string_view::npos)
        continue;
      for (std::size_t i = 0; i < line.size(); i += 2)
        session.receive(
            std::string(1, static_cast<char>(parse_number<int>(line.substr(i, 2), 16).value())));
      while (const auto message = session.next()) {
        const auto* request = std::get_if<ttrpc::Request>(&*message);
        nri::pkg::api::v1alpha1::Event event;
        if (request != nullptr && request->method == "CreateContainer" &&
            event.ParseFromString(request->payload))
          created.push_back(to_spec(event.pod(), event.container()));
      }
    }
    CHECK(session.error().empty());
    const RuntimeSpec& spec = created.at(0);
    CHECK(spec.labels.at("app") == "nt-gpu");
    CHECK(spec.annotations.at("example.com/hint") == "near-gpu");
    CHECK(spec.cgroup.starts_with(
        "/kubepods.slice/kubepods-pod6aca1f585087ddc412ca2c0e32f085a2.slice/"
        "cri-containerd-a1f79912"));
    CHECK(std::vector{spec.shares, spec.quota, spec.period, spec.memory_limit} ==
          std::vector<std::int64_t>{2048, 200'000, 100'000, 134'217'728});
    CHECK(spec.hugepages.at("hugepages-2Mi") == 8'388'608);
  }
}

TEST_CASE_FIXTURE(Scene,
                  "a container that crashes in a loop is expected only just after each crash") {
  add("a");
  allocate::ExpectedStarts starts;
  const auto is_expected_after = [&](Duration time) {
    read(time);
    return starts.is_one_near(view(), now);
  };
  CHECK_FALSE(is_expected_after(1s));
  RuntimeContainer& container = runtime_pod("a").containers[0];
  container.state = ContainerState::kExited;
  CHECK(is_expected_after(1s));
  CHECK(is_expected_after(10s));
  CHECK_FALSE(is_expected_after(10s));
  CHECK_FALSE(is_expected_after(4min));
  container.id = "second-attempt";
  CHECK(is_expected_after(1s));
}

}  // namespace
}  // namespace berth::test
