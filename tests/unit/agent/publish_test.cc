#include <doctest/doctest.h>
#include <re2/re2.h>

#include "agent/publish/event_queue.h"
#include "agent/publish/node_labels.h"
#include "agent/publish/pacing.h"
#include "agent/publish/topology_content.h"
#include "tests/support/machines.h"
#include "tests/support/scene.h"

namespace berth::test {
namespace {

TEST_CASE("the pod fingerprint is the scheduler's, in any order") {
  std::vector<PodView> pods(5);
  std::vector<const PodView*> listed;
  for (const auto& [space, name] :
       {std::pair("ns1", "n1"), {"ns1", "n2"}, {"ns2", "n1"}, {"ns3", "n1"}, {"ns3", "n2"}}) {
    PodView& pod = pods[listed.size()];
    pod.ref.namespace_name = space;
    pod.ref.name = name;
    listed.push_back(&pod);
  }
  do {
    REQUIRE(publish::pod_fingerprint(listed) == "pfp0v001b92008c14168b3a6");
  } while (std::ranges::next_permutation(listed).found);
}

TEST_CASE("the CPUs of a leftover pin are not published as free") {
  Scene scene;
  scene.kubelet.state.settings = {.cpu_policy = "none"};
  scene.add("trainer");
  scene.kernel.cgroups["trainer"].cpus = cpus("4-5,20-21");
  scene.read();
  const auto available = [&] {
    const auto content =
        publish::topology_content(scene.reconciler.state(scene.now), default_config());
    return content.value()
        .at("zones")
        .at(1)
        .at("resources")
        .at(0)
        .at("available")
        .get<std::string>();
  };
  CHECK(available() == "8");
  const Allocation pin{
      .owner = {.pod = scene.runtime_pod("trainer").ref, .name = "main", .id = "trainer"},
      .cpus = cpus("4-5,20-21")};
  const auto reading = std::make_shared<const PlacementReading>(
      PlacementReading{.leftovers = {{.allocation = pin}}});
  scene.reconciler.step(
      Observation{
          .source = Source::kPlacement, .began = scene.now, .readings = {.placement = reading}},
      scene.now);
  CHECK(available() == "4");
}

TEST_CASE("zones with gaps or without resources are warned of, and can be compacted") {
  Scene scene;
  scene.kubelet.state.settings = {.cpu_policy = "none"};
  scene.topology.nodes.push_back({.id = 4, .memory = {{"memory", 0}}});
  Config config = default_config();
  const auto content = [&] {
    scene.read();
    return publish::topology_content(scene.reconciler.state(scene.now), config).value();
  };
  const auto warnings = [&] { return publish::topology_warnings(content(), config); };
  CHECK(warnings().at(0).starts_with("this node has empty NUMA nodes"));
  CHECK(warnings().at(1).starts_with("the kubelet's topology policy is unknown"));
  scene.kubelet.state.settings.topology_policy = "single-numa-node";
  scene.topology.nodes.push_back({.id = 252, .memory = {{"memory", kGiB}}});
  CHECK(warnings().at(0).starts_with("this node's NUMA ids have gaps"));
  CHECK(content().at("zones").back().at("name") == "node-252");

  config.compact_zones = true;
  CHECK(warnings().empty());
  const nlohmann::json zones = content().at("zones");
  REQUIRE(zones.size() == 5);
  CHECK(zones[4].at("name") == "node-4");
  CHECK(zones[4].at("resources").at(1).at("capacity") == std::to_string(kGiB));
  CHECK(zones[4].at("costs").at(4) == nlohmann::json{{"name", "node-4"}, {"value", 10}});
}

TEST_CASE("any text becomes a valid label value") {
  CHECK(publish::as_label_value("GH100 [H100 SXM5]") == "GH100-H100-SXM5");
  const RE2 valid(R"(|[A-Za-z0-9](?:[-\w.]{0,61}[A-Za-z0-9])?)");
  constexpr std::string_view kLetters = "aZ9 ._-/[\xc3\xa9\n";
  Dice dice(1);
  for (int round = 0; round < 2000; ++round) {
    std::string text;
    for (int left = dice.roll(0, 200); left > 0; --left)
      text += kLetters[dice.roll(0, kLetters.size() - 1)];
    REQUIRE_MESSAGE(RE2::FullMatch(publish::as_label_value(text), valid), text);
  }
}

TEST_CASE("labels that only NVML could confirm stay while it fails") {
  Config config = default_config();
  config.profiles = {{.name = "large", .memory_bytes = 40 * kGiB}, {.name = "nine", .count = 9}};
  const Labels present = {{"berth.dev/gpu.memory", "81559"},
                          {"berth.dev/profile.large", "true"},
                          {"berth.dev/profile.nine", "true"}};
  Scene scene;
  scene.silent = {Source::kNvml, Source::kPlacement};
  const auto labels = [&] {
    scene.read();
    return publish::labels_for(scene.reconciler.state(scene.now), config, present)
        .value_or(Labels());
  };
  CHECK(labels().contains("berth.dev/gpu.count"));
  CHECK(!labels().contains("berth.dev/gpu.memory"));
  CHECK(!labels().contains("berth.dev/profile.large"));

  scene.fail(Source::kNvml);
  CHECK(labels()["berth.dev/gpu.memory"] == "81559");
  CHECK(labels().contains("berth.dev/profile.large"));
  CHECK(!labels().contains("berth.dev/profile.nine"));
}

TEST_CASE("back-off doubles to a minute or two, and never undercuts Retry-After") {
  CHECK(publish::backoff(1, {}, 0) == 1s);
  CHECK(publish::backoff(3, {}, 0.5) == 6s);
  CHECK(publish::backoff(1000, {}, 1) == 120s);
  CHECK(publish::backoff(1, 300s, 0) == 300s);
}

TEST_CASE("a fight over one object slows down, and news does not") {
  publish::WritePace pace;
  TimePoint now = TimePoint() + 1h;
  int writes = 0;
  for (const TimePoint end = now + 1h; now < end; now = pace.next(true), ++writes)
    pace.wrote(true, now);
  CHECK(writes < 30);
  pace.wrote(true, now);
  CHECK(pace.next(false) == now + 1s);
}

TEST_CASE("events come in one burst, then slowly, and once for each trouble") {
  NodeView view;
  for (int i = 0; i < 30; ++i) {
    const std::string name = fmt::format("p{:02}", i);  // A view's pods are sorted by name.
    PodView& pod = view.pods.emplace_back();
    pod.ref.namespace_name = "ns";
    pod.ref.name = name;
    pod.listed = true;
    Finding& finding = view.findings.emplace_back();
    finding.kind = "cpuset_drift";
    finding.severity = i < 25 ? Severity::kError : Severity::kInfo;
    finding.subject.pod.namespace_name = "ns";
    finding.subject.pod.name = name;
  }
  publish::EventQueue queue;
  const TimePoint start = TimePoint() + 10h;
  const auto told_by = [&](Duration time) {
    int told = 0;
    for (; queue.allowed_from() <= start + time; ++told) {
      const auto entry = queue.next(view, start + time);
      if (!entry) break;
      queue.mark_posted(*entry, start + time);
    }
    return told;
  };
  CHECK(told_by(0s) == 10);
  CHECK(told_by(29s) == 0);
  CHECK(told_by(60s) == 2);
  CHECK(told_by(20min) == 10);
  CHECK(told_by(40min) == 3);
  CHECK(told_by(5h) == 0);

  INFO("a pod that is made anew under its name is told anew");
  const PodView first = view.pods.front();
  view.pods.erase(view.pods.begin());
  CHECK(told_by(5h) == 0);
  view.pods.insert(view.pods.begin(), first);
  CHECK(told_by(5h) == 1);

  INFO("one that is refused lets the others by");
  queue = {};
  queue.refused(*queue.next(view, start));
  CHECK(queue.next(view, start)->pod->ref.name == "p01");

  INFO("so does one that the runtime has not seen yet");
  view.pods[6].ref.uid = "u";
  CHECK(queue.next(view, start, true)->pod == &view.pods[6]);
}

}  // namespace
}  // namespace berth::test
