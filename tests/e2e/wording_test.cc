// What the command line calls things, and how loosely a pod may be named.

#include <re2/re2.h>

#include <filesystem>

#include "tests/support/desk.h"

namespace berth::test {
namespace {

Output on_busy(const Words& arguments) {
  return berth(arguments + Words{"--from", recording("busy")});
}

TEST_CASE("a NUMA node is never called just a node") {
  const Desk desk;
  const std::string pods = desk.file(
      "p.yaml", pod_yaml("p", "cpu: 2, memory: 64Mi") + pod_yaml("q", "cpu: 6, memory: 64Mi"));
  const Words strict = {"--topology-manager-policy", "single-numa-node", "--from",
                        recording("empty")};
  const TemporaryDirectory strict_busy;
  std::filesystem::copy(recording("busy"), strict_busy.path());
  std::string config = must(read_file(recording("busy/kubelet-config.yaml")));
  REQUIRE(RE2::Replace(&config, "best-effort", "single-numa-node"));
  must(write_file(strict_busy.path() + "/kubelet-config.yaml", config));
  for (const Output& output : {on_busy({"status"}), on_busy({"topology"}),
                               on_busy({"explain", "trainer"}), on_busy({"whois", "--cpu", "2"}),
                               berth({"explain", "trainer", "--from", strict_busy.path()}),
                               berth(Words{"plan", pods} + strict)}) {
    std::string text = output.out;
    CHECK(RE2::GlobalReplace(&text, R"((?i)(NUMA\s+|numa-|two-)node)", "") > 0);
    CHECK_MESSAGE(!RE2::PartialMatch(text, R"((?i)\bnodes?\s+\d|(one|few|memory)\s+node)"),
                  output.out);
  }
}

TEST_CASE("explain takes a namespace apart, and a name's beginning") {
  const std::string whole = on_busy({"explain", "ml/trainer-labnode"}).out;
  REQUIRE(has(whole, "ml/trainer-labnode"));
  for (const Words& name : {Words{"trainer"}, {"ml/tr"}, {"-n", "ml", "trainer-labnode"}})
    CHECK(on_busy(Words{"explain"} + name).out == whole);
  const Output several = on_busy({"explain", "infer"});
  CHECK(several.status == 2);
  CHECK(has(several.err, "infer could mean ml/infer-a-labnode, ml/infer-b-labnode"));
  CHECK(on_busy({"explain", "-n", "other", "trainer"}).status == 1);
  CHECK(has(on_busy({"explain", "-n", "other", "ml/trainer"}).err, "different namespaces"));
}

TEST_CASE("a preview explains why the policy would refuse a container") {
  const auto preview = from_json<v1::PlanRunningResponse>(
      on_busy({"plan", "--running", "--policy", "closest", "-o", "json"}).out);
  CHECK(std::ranges::any_of(preview.containers(), [](const v1::ContainerPreview& container) {
    return has(container.explanation(), "Container proxy needs 1 CPU");
  }));
}

TEST_CASE("a node without an NVIDIA GPU does not mention the check that needs NVML") {
  CHECK_FALSE(has(on_busy({"check"}).out, "gpu_unassigned_use"));
  const Output fleet = berth({"fleet", "check", "--from", recording("")});
  CHECK(has(fleet.out, "cpuset_drift"));
  CHECK_FALSE(has(fleet.out, "gpu_unassigned_use"));
}

TEST_CASE_FIXTURE(WholeNode, "the topology has a matrix of GPUs and NICs") {
  const std::string text = berth(Words{"topology"} + flags()).out;
  CHECK_MESSAGE(
      RE2::PartialMatch(
          text, R"(NIC +GPU0 +GPU1 +GPU2 +GPU3\n.* PIX +PIX +SYS +SYS\n.* SYS +SYS +PIX +PIX\n)"),
      text);
  CHECK(has(berth(Words{"check"} + flags()).out, "Unknown: gpu_unassigned_use"));
}

}  // namespace
}  // namespace berth::test
