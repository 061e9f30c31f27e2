// The agent with a runtime, cgroups and GPU drivers beside it.

#include <algorithm>
#include <csignal>

#include "tests/support/fixtures.h"

namespace berth::test {
namespace {

const std::string kWatch = "/berth.v1.NodeService/Watch";

bool lacks_promtool() { return !Child::start({"promtool", "--version"}, {}).ok(); }

Words with_nvml() { return {"--nvml", "--nvml-library", built("tests/libnvml-stand-in.so")}; }

std::string owners(const Output& whois) {
  std::string names;
  const auto response = from_json<v1::LookupResponse>(whois.out);
  for (const v1::Pod& pod : response.pods()) names += pod.name() + ' ';
  return names;
}

v1::Gpu gpu_at(const v1::Node& node, const std::string& address) {
  return std::ranges::find(node.topology().devices(), address, &v1::Device::pci_address)->gpu();
}

TEST_CASE_FIXTURE(WholeNode, "a widened cpuset is found, and clears when restored") {
  const Agent agent(flags());
  wait_for_all_sources(agent);
  CHECK(summary(agent.node()) == "");
  const std::string file = node.cgroup_directory("trainer") + "/cpuset.cpus.effective";
  const std::string original = must(read_file(file));
  must(write_file(file, "0-63\n"));
  CHECK(eventually([&] { return summary(agent.node()) == "cpuset_drift error trainer"; }));
  CHECK(agent.ask({"check"}).status == 1);
  must(write_file(file, original));
  CHECK(eventually([&] { return summary(agent.node()).empty(); }));

  const std::string history = agent.ask({"history"}).out;
  CHECK(has(history, "assigned  ml/trainer/main  cpus 1-2,33-34; memory 4Gi on NUMA node 0;"));
  CHECK(history.find("raised    ml/trainer/main  cpuset_drift") <
        history.find("cleared   ml/trainer/main  cpuset_drift"));
  CHECK(has(history, "cleared"));
}

TEST_CASE_FIXTURE(WholeNode, "without the runtime all else works, and its return is noticed") {
  node.runtime().stop();
  const Agent agent(flags());
  agent.wait_until_ready();
  CHECK(agent.metric(R"(berth_check_known{kind="cpuset_drift"})") == 0);
  CHECK(agent.metric(R"(berth_check_known{kind="numa_misaligned"})") == 1);
  CHECK(has(agent.ask({"check"}).out, "cpuset_drift, mems_drift"));
  CHECK(has(agent.ask({"whois", "--pid", std::to_string(node.pid_of("front"))}).out,
            "de300000-0000-4000-8000-000000000003"));

  must(node.runtime().start());
  CHECK(eventually([&] { return agent.metric(R"(berth_check_known{kind="cpuset_drift"})") == 1; }));
  CHECK(agent.node().pods(0).qos_class() == "Burstable");
}

TEST_CASE_FIXTURE(WholeNode, "the socket that a removed runtime left behind hides no other") {
  must(demo::SimulatedRuntime(root.path() + "/run/crio/crio.sock").start());
  const Agent agent(flags());
  CHECK(eventually([&] { return agent.metric(R"(berth_source_up{source="runtime"})") == 1; }));
}

TEST_CASE("whois names the holders of a MIG slice, not of its whole GPU") {
  const TemporaryDirectory folder;
  const std::string gpu = "MIG-" + demo::Machine::gpu_uuid(0);
  const auto pod = [](const std::string& name, const std::string& id) {
    return R"({"name": ")" + name +
           R"(", "containers": [{"devices": [{"resourceName": "r/mig", "deviceIds": [")" + id +
           R"("]}]}]})";
  };
  write_tree(folder.path(),
             {{"topology.xml", demo::Machine().hwloc_xml()},
              {"allocatable.json", "{}"},
              {"gpus.json", R"({"gpus": [{"pciAddress": "0000:04:00.0", "details": {"uuid": ")" +
                                gpu.substr(4) + R"("}}]})"},
              {"list.json", R"({"podResources": [)" + pod("a", gpu + "/1/0::1") + ',' +
                                pod("b", gpu + "/2/0") + "]}"}});
  CHECK(owners(berth({"whois", "--from", folder.path(), "-o", "json", "--device", gpu + "/1/0"})) ==
        "a ");
  CHECK(owners(berth({"whois", "--from", folder.path(), "-o", "json", "--device",
                      gpu.substr(4)})) == "a b ");
}

TEST_CASE_FIXTURE(WholeNode, "a hung runtime stalls neither the kubelet's view nor shutdown") {
  node.runtime().answer(demo::SimulatedRuntime::kSandboxes,
                        [](const std::string&, const rpc::CallPtr&) {});
  Agent agent(flags());
  agent.wait_until_ready();
  node.kubelet().set_list(pods_named({"new"}));
  CHECK(eventually([&] { return list_names(agent.socket()) == "new"; }));
  CHECK(agent.metric(R"(berth_source_up{source="runtime"})") == 0);
  agent.process().signal(SIGTERM);
  CHECK(agent.process().wait(Clock::now() + 30s) == 0);
}

TEST_CASE_FIXTURE(WholeNode, "after a kubelet restart, the runtime tells what is gone") {
  const Agent agent(flags() + Words{"--kubelet-settle-time=1h"});
  wait_for_all_sources(agent);
  node.kubelet().stop();
  node.remove("front");
  must(node.publish());
  node.kubelet().set_list({});
  must(node.kubelet().start(0s));
  CHECK(eventually([&] { return list_names(agent.socket()) == "inference trainer"; }));
  CHECK(agent.metric("berth_kubelet_settling") == 1);
}

TEST_CASE_FIXTURE(WholeNode, "Watch gives the view, then changes that rebuild it") {
  const Agent agent(flags());
  wait_for_all_sources(agent);
  std::set<std::string> pods;
  std::uint64_t revision = 0;
  int changes = 0;
  must(connect(agent.socket())->stream(kWatch, "", [&](const std::string& bytes) {
    v1::WatchResponse response;
    REQUIRE(response.ParseFromString(bytes));
    CHECK((revision > 0 || response.has_node()));
    CHECK(response.revision() > revision);
    if (response.has_node()) pods.clear();
    changes += response.has_change() ? 1 : 0;
    for (const v1::Pod& pod : response.change().removed_pods()) pods.erase(pod.name());
    for (const v1::Pod& pod :
         response.has_node() ? response.node().pods() : response.change().pods())
      pods.insert(pod.name());
    if (std::exchange(revision, response.revision()) == 0) {
      node.remove("front");
      node.add({.namespace_name = "ml", .name = "job", .cpus = {5}});
      must(node.publish());
    }
    return pods != std::set<std::string>{"inference", "job", "trainer"};
  }));
  CHECK(changes > 0);
}

TEST_CASE_FIXTURE(WholeNode, "berth watch prints changes, and ends with the agent") {
  Agent agent(flags());
  wait_for_all_sources(agent);
  const auto watch = must(Child::start({built("berth"), "watch", "--socket", agent.socket()}, {}));
  const auto prints = [&](const std::string& text) {
    return eventually([&] {
      return !watch->read_output(Clock::now() + 10ms).ok() && has(watch->output(), text);
    });
  };
  REQUIRE(prints("added    web/front"));
  node.remove("front");
  node.add({.namespace_name = "ml", .name = "job", .cpus = {5}});
  must(node.publish());
  CHECK(prints("removed  web/front"));
  CHECK(prints("ml/job main: cpus 5; memory 4Gi@0"));
  CHECK(prints("raised   ml/job/main split_core (info)"));
  agent.process().signal(SIGTERM);
  CHECK(agent.process().wait(Clock::now() + 30s) == 0);
  CHECK(watch->wait(Clock::now() + 30s) == 2);
}

TEST_CASE_FIXTURE(WholeNode, "whois") {
  write_tree(root.path(), {{"proc/1/cgroup", "0::/init.scope\n"}});
  node.add({.namespace_name = "ml", .name = "sharer", .gpus = {2}});
  must(node.publish());
  const Agent agent(flags());
  wait_for_all_sources(agent);
  const auto whois = [&](const std::string& key, const std::string& value) {
    return agent.ask({"whois", key, value, "-o", "json"});
  };

  const Output by_pid = whois("--pid", std::to_string(node.pid_of("trainer")));
  const auto trainer = from_json<v1::LookupResponse>(by_pid.out);
  CHECK(by_pid.status == 0);
  CHECK(owners(by_pid) == "trainer ");
  CHECK(trainer.container_pid() == 1);
  CHECK(owners(whois("--pod-uid", trainer.pods(0).uid())) == "trainer ");
  CHECK(owners(whois("--container-id", "containerd://" + trainer.pods(0).containers(0).id().substr(
                                                             0, 12))) == "trainer ");
  CHECK(owners(whois("--cpu", "33")) == "trainer ");
  CHECK(has(whois("--cpu", "0").out, "reserved"));
  for (const std::string& id :
       Words{demo::Machine::gpu_uuid(2), demo::Machine::gpu_uuid(2).substr(4), "0001:04:00.0",
             "nvidia2/vgpu1", "/dev/nvidia2"}) {
    CHECK(owners(whois("--device", id)) == "inference sharer ");
  }
  for (const auto& nobody : std::vector<Words>{{"--pid", "1"},
                                               {"--pid", "999"},
                                               {"--cpu", "9"},
                                               {"--cpu", "640"},
                                               {"--device", "nvidia3"},
                                               {"--device", "x"},
                                               {"--pod-uid", "x"}}) {
    CHECK(whois(nobody[0], nobody[1]).status == 1);
  }
  CHECK(has(berth(Words{"whois", "--pid", std::to_string(node.pid_of("front"))} + flags()).out,
            "web/front"));
  CHECK(has(berth({"whois", "--device", "token-0", "--from", recording("busy")}).out,
            "ml/infer-a-labnode"));
}

TEST_CASE_FIXTURE(WholeNode, "labels and annotations appear only where the config allows them") {
  const Agent closed(flags());
  const Agent open(flags() + Words{"--export-labels=app", "--export-annotations=.*source"});
  wait_for_all_sources(closed);
  wait_for_all_sources(open);
  CHECK(must(get_pod(closed.socket(), "web", "front")).pod_resources().labels().empty());
  CHECK_FALSE(has(closed.get("/metrics").body, "berth_pod_"));
  const auto pod = must(get_pod(open.socket(), "web", "front")).pod_resources();
  CHECK(pod.labels().size() == 1);
  CHECK(pod.annotations().size() == 1);
  CHECK(open.metric(R"(berth_pod_labels{namespace="web",pod="front",label_app="front"})") == 1);
  CHECK(
      open.metric(
          R"(berth_pod_annotations{namespace="web",pod="front",annotation_kubernetes_io_config_source="api"})") ==
      1);
}

TEST_CASE_FIXTURE(WholeNode, "usage is shown for containers that are pinned or hold a device") {
  node.add({.namespace_name = "ml", .name = "inference", .gpus = {2}, .throttled_periods = 120});
  must(node.publish());
  const Agent agent(flags());
  wait_for_all_sources(agent);
  const std::string inference = R"({namespace="ml",pod="inference",container="main")";
  CHECK(agent.metric("berth_container_numa_memory_bytes" + inference +
                     R"(,numa_node="0",resource="memory"})") == 2 * kGiB);
  CHECK(agent.metric("berth_container_memory_far_ratio" + inference + '}') == 1);
  CHECK(agent.metric("berth_container_cpu_throttled_periods_total" + inference + '}') == 120);
  CHECK(agent.metric("berth_container_cpu_pressure_seconds_total" + inference + '}') == 7);
  CHECK(
      agent.metric(
          R"(berth_container_alignment_info{namespace="ml",pod="trainer",container="main",alignment="numa"})") ==
      1);
  CHECK_FALSE(has(agent.get("/metrics").body, "front"));
  CHECK(has(agent.ask({"status"}).out,
            "ml/inference/main  2Gi@0          100%              12%        7%"));
}

TEST_CASE_FIXTURE(WholeNode, "the page is clean under promtool, and the docs name each metric" *
                                 doctest::test_suite("metrics, which need promtool") *
                                 doctest::skip(lacks_promtool())) {
  node.add({.namespace_name = "ml", .name = "odd\"\\\n", .cpus = {5}});
  must(node.publish());
  const Agent agent(flags() + with_nvml() + Words{"--export-labels=.*", "--export-annotations=.*"});
  wait_for_all_sources(agent);
  agent.wait_for_read("nvml");
  const std::string page = agent.get("/metrics").body;
  must(write_file(root.path() + "/page", page));
  const Output lint = run({"sh", "-c", "promtool check metrics < \"$0\"", root.path() + "/page"});
  CHECK(lint.status == 0);
  CHECK(lint.out + lint.err == "");

  const std::string docs = must(read_file("docs/metrics.md"));
  for (const std::string_view line : split(page, '\n')) {
    if (line.starts_with("# TYPE"))
      CHECK_MESSAGE(has(docs, '`' + std::string(words(line)[2]) + '`'), line);
  }
}

TEST_CASE("the DCGM join in the docs names every owner" *
          doctest::test_suite("metrics, which need promtool") * doctest::skip(lacks_promtool())) {
  const std::string docs = must(read_file("docs/metrics.md"));
  const std::size_t begin = docs.find("```promql\nlabel_replace") + 10;
  std::string query = docs.substr(begin, docs.find("```", begin) - begin);
  std::ranges::replace(query, '\n', ' ');
  const TemporaryDirectory folder;
  must(write_file(folder.path() + "/test.yaml", R"(tests:
- interval: 1m
  input_series:
  - {series: 'berth_gpu_owner_info{pod="a",uuid="GPU-1"}', values: '1'}
  - {series: 'berth_gpu_owner_info{pod="b",uuid="GPU-1"}', values: '1'}
  - {series: 'DCGM_FI_DEV_GPU_UTIL{UUID="GPU-1",pod="dcgm-exporter"}', values: '70'}
  promql_expr_test:
  - exp_samples:
    - {labels: '{pod="a",uuid="GPU-1",UUID="GPU-1"}', value: 70}
    - {labels: '{pod="b",uuid="GPU-1",UUID="GPU-1"}', value: 70}
    expr: ')" + query + "'\n"));
  const Output output = run({"promtool", "test", "rules", folder.path() + "/test.yaml"});
  CHECK_MESSAGE(output.status == 0, output.err);
}

TEST_CASE_FIXTURE(WholeNode, "NVML adds memory, MIG, NVLink and processes") {
  const Words pid = {"NVML_STAND_IN_PID=" + std::to_string(node.pid_of("front"))};
  const Output status = berth(Words{"status", "-o", "json"} + flags() + with_nvml(), pid);
  const auto view = from_json<v1::Node>(status.out);
  const v1::Gpu second = gpu_at(view, "0000:05:00.0");
  CHECK(second.memory_bytes() == 80 * kGiB);
  CHECK(second.index() == 1);
  CHECK(second.health() == "healthy");
  CHECK(second.mig_devices(0).memory_bytes() == 10 * kGiB);
  CHECK(second.nvlinks(0).peer() == "0000:04:00.0");
  CHECK(second.nvlinks(0).links() == 4);
  CHECK(summary(view) == "gpu_unassigned_use warning front");
  CHECK(berth(Words{"check", "--gpu-exempt-namespaces=web"} + flags() + with_nvml(), pid).status ==
        0);

  const auto with_fault = [&](const std::string& fault) {
    return from_json<v1::Node>(
        berth(Words{"status", "-o", "json"} + flags() + with_nvml(), {"NVML_STAND_IN=" + fault})
            .out);
  };
  CHECK(gpu_at(with_fault("lost"), "0000:05:00.0").health_reason() == "fallen off the bus");
  CHECK(gpu_at(with_fault("unreachable"), "0000:05:00.0").health() == "unhealthy");
  CHECK(gpu_at(with_fault("many-links"), "0000:05:00.0").nvlinks(0).links() == 36);
  CHECK(gpu_at(with_fault("ecc"), "0000:04:00.0").health() == "unhealthy");
}

TEST_CASE_FIXTURE(WholeNode,
                  "the owner of a MIG slice has its instance's id, as dcgm-exporter has") {
  PodList list = pods_named({"slice"});
  podresources::ContainerDevices& device =
      *list.mutable_pod_resources(0)->mutable_containers(0)->add_devices();
  device.set_resource_name("nvidia.com/gpu");
  device.add_device_ids("MIG-de300000-0000-4000-8000-000000000001");
  node.kubelet().set_list(list);
  const Agent agent(flags() + with_nvml());
  CHECK(eventually([&] {
    return agent.metric(R"(berth_gpu_owner_info{namespace="ns",pod="slice",container="main",)"
                        R"(pci_address="0000:05:00.0",uuid=")" +
                        demo::Machine::gpu_uuid(1) + R"(",GPU_I_ID="9"})") == 1;
  }));
}

TEST_CASE_FIXTURE(WholeNode,
                  "NVML is looked for where drivers put it, and never loaded by the agent itself") {
  std::string folder;
  SUBCASE("the operator's") { folder = "run/nvidia/driver/usr/lib64"; }
  SUBCASE("Debian's") { folder = "usr/lib/x86_64-linux-gnu/nvidia/current"; }
  write_tree(root.path(), {{folder + "/libnvidia-ml.so.1",
                            must(read_file(built("tests/libnvml-stand-in.so")))}});
  Agent agent(flags() + Words{"--nvml"});
  CHECK(eventually([&] { return agent.metric(R"(berth_source_up{source="nvml"})") == 1; }));
  CHECK_FALSE(has(must(read_file("/proc/" + std::to_string(agent.process().pid()) + "/maps")),
                  "libnvidia-ml"));
}

TEST_CASE_FIXTURE(WholeNode, "a hung, crashing or missing driver stalls nothing") {
  const std::vector<std::array<std::string, 3>> faults = {
      {"hang", "--nvml-timeout=300ms", "no answer within 300ms"},
      {"crash", "--nvml", "NVML died of signal 6"},
      {"no-driver", "--nvml", "nvmlInit: Driver Not Loaded (9)"},
      {"", "--nvml-library=/absent.so", "cannot load NVML"}};
  for (const auto& fault : faults) {
    Agent agent(flags() + with_nvml() + Words{fault[1]}, {"NVML_STAND_IN=" + fault[0]});
    agent.wait_until_ready();
    agent.wait_for_read("nvml");
    CHECK_MESSAGE(occurrences(agent.log(), "nvml is down: " + fault[2]) == 1, agent.log());
    CHECK(gpu_at(agent.node(), "0000:04:00.0").uuid() == demo::Machine::gpu_uuid(0));
    agent.process().signal(SIGTERM);
    CHECK(agent.process().wait(Clock::now() + 30s) == 0);
  }
}

}  // namespace
}  // namespace berth::test
