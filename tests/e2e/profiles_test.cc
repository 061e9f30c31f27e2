#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "tests/support/fixtures.h"

namespace berth::test {
namespace {

// Of the demo's four GPUs, 0 and 2 are taken: one on each socket is free.
struct Judging : WholeNode {
  void set_product(const std::string& product) const {
    for (int gpu = 0; gpu < node.machine().gpus(); ++gpu)
      write_tree(
          root.path(),
          {{"proc/driver/nvidia/gpus/" + node.machine().gpu_address(gpu) + "/information",
            fmt::format("Model: {}\nGPU UUID: {}\n", product, demo::Machine::gpu_uuid(gpu))}});
  }
  [[nodiscard]] Output judge(const std::string& text, const Words& more = {}) const {
    must(write_file(root.path() + "/profiles.yaml", text));
    return berth(Words{"profiles", root.path() + "/profiles.yaml"} + flags() + more);
  }
  [[nodiscard]] nlohmann::json verdicts(const std::string& text) const {
    const Output output = judge(text, {"-o", "json"});
    REQUIRE_MESSAGE(output.status <= 1, output.err);
    return nlohmann::json::parse(output.out).at("profiles");
  }
  [[nodiscard]] std::string verdict(const std::string& keys) const {
    return verdicts("[{name: it, " + keys + "}]").at(0).at("verdict");
  }
};

TEST_CASE_FIXTURE(Judging, "a profile runs now, when the node is empty, or never, and says why") {
  set_product("NVIDIA H100 80GB HBM3");
  const nlohmann::json all = verdicts(R"(
- {name: one, product: H100, memory: 80G, cpus: 8}
- {name: far-pair, pci_id: "10de:2330", count: 2}
- {name: near-pair, count: 2, link: pcie-switch}
- {name: near-three, count: 3, link: numa}
- {name: large, memory: 141G}
- {name: hungry, cpus: 60}
- {name: linked, count: 2, link: nvlink}
)");
  Words answers;
  for (const auto& one : all) answers.push_back(one.at("verdict"));
  CHECK(answers == Words{"now", "now", "when_empty", "never", "never", "when_empty", "unknown"});
  CHECK(all.at(1).at("gpus") == nlohmann::json{"0000:05:00.0", "0001:05:00.0"});
  CHECK(has(all.at(2).at("reason").get<std::string>(), "under one PCIe switch"));
  CHECK(has(all.at(4).at("reason").get<std::string>(), "of memory"));
  CHECK(has(all.at(5).at("reason").get<std::string>(), "60 CPUs"));

  const Output four = judge("[{name: four, count: 4}]");
  CHECK(four.status == 1);
  CHECK(four.out.starts_with("when empty  four"));
  CHECK(has(four.out, "ml/trainer"));
}

TEST_CASE_FIXTURE(Judging, "a product matches as a whole word") {
  for (const auto& [product, pattern, expected] :
       {std::tuple("NVIDIA A100-SXM4-80GB", "A10", "never"),
        {"NVIDIA A100-SXM4-80GB", "a100", "now"},
        {"NVIDIA A10", "A100", "never"},
        {"NVIDIA L40S", "L4", "never"},
        {"NVIDIA L40S", "L40", "never"},
        {"NVIDIA L4", "[L40S, L4]", "now"}}) {
    set_product(product);
    CHECK_MESSAGE(verdict(std::string("product: ") + pattern) == expected, product, " ", pattern);
  }
}

TEST_CASE_FIXTURE(Judging, "both forms of NIM's manifest are read") {
  set_product("NVIDIA H100 80GB HBM3");
  const nlohmann::json listed = verdicts(R"(
schema_version: '2.0'
profiles:
- id: aa11
  tags: {gpu: H100, gpu_device: '2330:10de', llm_engine: tensorrt_llm, tp: '2', pp: '2'}
  workspace: {files: {}}
- id: bb22
  tags: {gpu: L40S, gpu_device: '26b9:10de', tp: '1'}
- id: cc33
  tags: {llm_engine: vllm, tp: '2'}
)");
  REQUIRE(listed.size() == 3);
  CHECK(listed[0].at("verdict") == "when_empty");
  CHECK(listed[0].at("gpus").size() == 4);
  CHECK(listed[1].at("verdict") == "never");
  CHECK(listed[2].at("verdict") == "unknown");
  const nlohmann::json keyed = verdicts(R"(
dd44:
  model: some/model
  tags: {gpu: H100, tp: '1'}
  workspace: !workspace {components: []}
)");
  CHECK(keyed.at(0).at("name") == "dd44");
  CHECK(keyed.at(0).at("verdict") == "now");
}

TEST_CASE_FIXTURE(Judging, "NIM's tags are read in the forms that manifests have") {
  set_product("NVIDIA H100 80GB HBM3");
  for (const auto& [tags, expected] : {std::pair("gpu: H100, gpu_device: '2321:10de'", "never"),
                                       {"gpu_device: '2335:10de, 2330:10de'", "now"},
                                       {"device_id: '2330'", "now"},
                                       {"gpu: generic, min_vram_per_device_gb: 24", "now"},
                                       {"gpu: 'L4, H100'", "now"},
                                       {"gpu: h100-hbm3-80gb", "now"},
                                       {"gpu: H100_NVL", "never"},
                                       {"n_gpus: 5", "never"},
                                       {"min_vram_per_device_gb: 96.5", "never"}})
    CHECK_MESSAGE(
        verdicts(fmt::format("a: {{tags: {{{}}}}}", tags)).at(0).at("verdict") == expected, tags);
  set_product("NVIDIA GeForce RTX 4090");
  CHECK(verdicts("a: {tags: {gpu: RTX4090}}").at(0).at("verdict") == "now");
}

TEST_CASE_FIXTURE(Judging, "the memory in a product's name settles only what it can") {
  for (const auto& [product, memory, status] : {std::tuple("NVIDIA A100-SXM4-40GB", "40G", 0),
                                                {"NVIDIA A100-SXM4-40GB", "40Gi", 2},
                                                {"NVIDIA A100-SXM4-40GB", "41Gi", 1},
                                                {"NVIDIA GH200 480GB", "141G", 2}}) {
    set_product(product);
    CHECK_MESSAGE(judge(fmt::format("[{{name: a, memory: {}}}]", memory)).status == status, product,
                  memory);
  }
}

AllocatableReply cpus_only(const demo::Machine& machine) {
  AllocatableReply reply;
  for (const int cpu : machine.all_cpus() - CpuSet{0}) reply.add_cpu_ids(cpu);
  return reply;
}

TEST_CASE_FIXTURE(Judging, "a plugin that is restarting makes no profile impossible") {
  node.kubelet().set_allocatable(cpus_only(node.machine()));
  CHECK(verdict("count: 4") == "when_empty");
}

TEST_CASE_FIXTURE(Judging,
                  "GPUs that may be split, or that a DRA driver may have given, are not free now") {
  PodList list = pods_named({"user"});
  AllocatableReply allocatable = cpus_only(node.machine());
  SUBCASE("MIG slices, without NVML") {
    podresources::ContainerDevices& slice = *allocatable.add_devices();
    slice.set_resource_name("nvidia.com/gpu");
    slice.add_device_ids("MIG-de300000-0000-4000-8000-000000000001");
  }
  SUBCASE("a claim") {
    podresources::DynamicResource& claim =
        *list.mutable_pod_resources(0)->mutable_containers(0)->add_dynamic_resources();
    claim.set_claim_name("gpus");
    claim.add_claim_resources()->set_driver_name("gpu.nvidia.com");
    claim.mutable_claim_resources(0)->set_device_name("gpu-vfio-0");
  }
  node.kubelet().set_list(list);
  node.kubelet().set_allocatable(allocatable);
  const nlohmann::json all = verdicts("[{name: one}, {name: many, count: 5}]");
  CHECK(all.at(0).at("verdict") == "unknown");
  CHECK(all.at(1).at("verdict") == "never");
}

TEST_CASE_FIXTURE(Judging, "AMD's GPUs of one hive count as linked") {
  for (const char* number : {"1", "2"})
    write_tree(root.path() + "/sys/class/drm/card" + number + "/device",
               {{"uevent", std::string("PCI_SLOT_NAME=0002:0") + number + ":00.0"},
                {"vendor", "0x1002"},
                {"xgmi_hive_info/xgmi_hive_id", "7\n"}});
  node.kubelet().set_allocatable(cpus_only(node.machine()));
  CHECK(verdict("vendor: amd, count: 2, link: nvlink") == "now");
}

TEST_CASE_FIXTURE(Judging, "a bad list of profiles is refused with its cause") {
  for (const auto& [text, complaint] : {std::pair("", "has no profiles"),
                                        {"[{name: a, memory: 80}]", "give a unit"},
                                        {"[{name: a, cuont: 2}]", "count"},
                                        {"[{name: a}, {name: a}]", "listed twice"},
                                        {"[{count: 1}]", "needs a name"}}) {
    const Output output = judge(text);
    CHECK(output.status == 2);
    CHECK_MESSAGE(has(output.err, complaint), output.err);
  }
}

TEST_CASE_FIXTURE(Judging, "the config's profiles are metrics that follow the node") {
  write_tree(root.path(), {{"config.yaml", "profiles: [{name: three, count: 3}]"}});
  const Agent agent(flags() + Words{"--config", root.path() + "/config.yaml"});
  const auto comes_to = [&](const std::string& verdict) {
    return eventually([&] {
      return agent.metric(R"(berth_profile_info{profile="three",verdict=")" + verdict + "\"}") == 1;
    });
  };
  CHECK(comes_to("when_empty"));
  node.remove("trainer");
  must(node.publish());
  CHECK(comes_to("now"));
  CHECK(agent.ask({"profiles"}).status == 0);
}

}  // namespace
}  // namespace berth::test
