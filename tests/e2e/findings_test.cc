// Findings as a user meets them: from a running agent, in a snapshot, and through the config.

#include <re2/re2.h>
#include <yaml-cpp/yaml.h>

#include "tests/support/desk.h"

namespace berth::test {
namespace {

TEST_CASE_FIXTURE(WholeNode,
                  "an edit of the kubelet's config is judged before the kubelet restarts") {
  const Agent agent(flags());
  wait_for_all_sources(agent);
  const auto warns = [&] { return has(summary(agent.node()), "kubelet_restart_fails"); };
  CHECK(!warns());
  const std::string config = root.path() + "/var/lib/kubelet/config.yaml";
  const std::string before = must(read_file(config));
  must(write_file(config, "cpuManagerPolicy: none\ntopologyManagerPolicy: restricted\n"));
  REQUIRE(eventually(warns));
  CHECK(agent.node().kubelet().topology_policy() == "best-effort");

  const TemporaryDirectory snapshot;
  REQUIRE(berth(Words{"snapshot", snapshot.path()} + flags()).status == 0);
  const auto findings = [](const Output& output) {
    return nlohmann::json::parse(output.out)["findings"];
  };
  CHECK(findings(berth({"check", "--from", snapshot.path(), "-o", "json"})) ==
        findings(agent.ask({"check", "-o", "json"})));
  must(write_file(config, before));
  CHECK(eventually([&] { return !warns(); }));
}

TEST_CASE_FIXTURE(WholeNode, "stranded GPUs have a metric") {
  const Agent agent(flags());
  wait_for_all_sources(agent);
  const std::string series = R"(berth_gpus_stranded{numa_node="1"})";
  CHECK(agent.metric(series) == 0);
  node.add(
      {.namespace_name = "ml", .name = "hog", .cpus = node.machine().cores(1, 0, 16), .node = 1});
  must(node.publish());
  agent.wait_for_read();
  CHECK(agent.metric(series) == 1);
  CHECK(agent.metric(R"(berth_gpus_stranded{numa_node="0"})") == 0);
}

TEST_CASE("the config sets severities and silences, and --fail-on the exit status") {
  const Desk desk;
  const auto check = [&](const std::string& config, const Words& flags = {}) {
    return berth(
        Words{"check", "--from", recording("unaligned"), "--config", desk.file("c.yaml", config)} +
        flags);
  };
  CHECK(check("").status == 1);
  CHECK(check("", {"--fail-on", "Error"}).status == 0);
  CHECK(check("severity: {numa_misaligned: error}", {"--fail-on=error"}).status == 1);
  CHECK(check("severity: {numa_misaligned: error}", {"--fail-on=never"}).status == 0);
  CHECK(check("severity: {numa_misaligned: Info}").status == 0);
  CHECK(check("severity: {numa_misaligned: info}", {"--fail-on=info"}).status == 1);
  CHECK(check("", {"--fail-on=fatal"}).status == 2);

  const auto until = [&](const std::string& time) {
    return check("silence: [{kind: numa_misaligned, reason: until the move, until: " + time + "}]");
  };
  for (const std::string time :
       {"2099-01-02", "2099-01-02T00:00:00Z", "2099-01-02t00:00:00.000z", "'2099-01-02 00:00'",
        "'2099-01-02 00:00:00 UTC'", "2099-01-02T01:00+01:00", "2099-01-01T19:00:00-05:00"}) {
    const Output output = until(time);
    CHECK_MESSAGE(output.status == 0, time, output.err);
    CHECK(has(output.out, "Silenced: numa_misaligned until 2099-01-02T00:00:00Z: until the move"));
  }
  CHECK(until("2020-01-01").status == 1);
  for (const std::string time : {"01/02/2099", "tomorrow", "99-01-02", "2099-02-30"})
    CHECK_MESSAGE(has(until(time).err, "c.yaml:1: until: '" + time + "' is not a time"), time);
  CHECK(has(check("severity: {split_cores: info}").err, "did you mean 'split_core'?"));
  CHECK(has(check("severity: {split_core: warn}").err, "did you mean 'warning'?"));
}

const std::string kReportedCases = "../shared/cases/";

TEST_SUITE("situations from public reports, in ../shared/cases" *
           doctest::skip(!is_directory(kReportedCases))) {
  TEST_CASE("each reported situation gets its right answer") {
    int cases = 0;
    for (const std::string& name : list_directory(kReportedCases)) {
      if (!is_directory(kReportedCases + name)) continue;
      const YAML::Node one = YAML::LoadFile(kReportedCases + name + "/case.yaml");
      const Output output = run(Words{"/usr/bin/env", "-C", kReportedCases + name, built("berth")} +
                                one["run"].as<Words>());
      std::string said = output.out + ' ' + output.err;
      RE2::GlobalReplace(&said, R"(\s+)", " ");
      INFO(name, ": ", said);
      CHECK(std::ranges::count(one["exit"].as<std::vector<int>>(), output.status) == 1);
      for (const std::string& pattern : one["says"].as<Words>())
        CHECK_MESSAGE(RE2::PartialMatch(said, "(?i)" + pattern), pattern);
      for (const std::string& pattern : one["never"].as<Words>(Words()))
        CHECK_MESSAGE(!RE2::PartialMatch(said, "(?i)" + pattern), pattern);
      ++cases;
    }
    CHECK(cases >= 44);
  }
}

}  // namespace
}  // namespace berth::test
