#include <algorithm>

#include "agent/reconcile/change_tracker.h"
#include "tests/support/scene.h"

namespace berth::test {
namespace {

NumaResource row(const NodeView& view, std::optional<int> node, const std::string& resource) {
  const auto found = std::ranges::find_if(view.resources, [&](const NumaResource& one) {
    return one.node == node && one.resource == resource;
  });
  REQUIRE(found != view.resources.end());
  return *found;
}

TEST_CASE_FIXTURE(Scene, "resources are counted for each node") {
  add("a", "0,16").memory = {{"memory", 30 * kGiB, {0}}};
  add("b").memory = {{"memory", 90 * kGiB, {0, 1}}};
  add("c").devices = {gpu(0), {"r/none", "x", {}}, {"r/two", "x", {0, 1}}};
  kubelet.allocatable->holdings.cpus -= {1};
  read();
  CHECK(row(view(), 0, "cpu") == NumaResource{0, "cpu", 8, 7, 2});
  CHECK(row(view(), 0, "memory") == NumaResource{0, "memory", 256 * kGiB, 100 * kGiB, 100 * kGiB});
  CHECK(row(view(), 1, "memory").assigned == 20 * kGiB);
  CHECK(row(view(), 0, "example.com/gpu") == NumaResource{0, "example.com/gpu", 1, 1, 1});
  CHECK(row(view(), 1, "r/two") == NumaResource{1, "r/two", 1, 0, 1});
  CHECK(row(view(), std::nullopt, "r/none").assigned == 1);
}

TEST_CASE_FIXTURE(Scene, "what is not said is unknown, not zero") {
  silent = {Source::kKubelet, Source::kRuntime};
  read();
  CHECK(row(view(), 0, "cpu") == NumaResource{0, "cpu", 8, {}, {}});
  CHECK(view().unknown_checks.size() == 34);

  silent = {Source::kRuntime};
  kubelet.allocatable = Allocatable();
  read();
  CHECK(row(view(), 0, "cpu") == NumaResource{0, "cpu", 8, {}, 0});
  CHECK(std::ranges::count(view().unknown_checks, UnknownCheck{"cpuset_drift", "runtime"}) == 1);
}

TEST_CASE_FIXTURE(Scene,
                  "the checkpoint shows the CPUs of init containers, with or without the runtime") {
  add("a", "0,16");
  kubelet.state.cpu_checkpoint = {
      .policy = "static",
      .shared_pool = cpus("2-15"),
      .entries = {{"uid-a", {{"main", cpus("0,16")}, {"setup", cpus("0-1,16-17")}}}}};
  SUBCASE("with") {}
  SUBCASE("without") { silent = {Source::kRuntime}; }
  CHECK(findings() == "");
  CHECK(view().pods[0].init_cpus == cpus("1,17"));
  CHECK(row(view(), 0, "cpu").assigned == 4);
  CHECK(view().kubelet.settings.cpu_policy == "static");
}

TEST_CASE_FIXTURE(Scene, "unchanged readings reuse the view") {
  add("a", "0,16");
  read();
  const auto first = reconciler.state(now).view;
  usage.containers["a"].anonymous = {{0, kGiB}};
  read();
  CHECK(reconciler.state(now).view == first);
  CHECK(reconciler.state(now).readings.usage->containers.size() == 1);
  add("b");
  read();
  CHECK(view().revision > first->revision);
}

TEST_CASE_FIXTURE(Scene, "the view outlives the kubelet by 60 s") {
  add("a");
  read();
  fail(Source::kKubelet, 59s);
  CHECK(view().pods.size() == 1);
  CHECK(reconciler.next_deadline(now) == now + 1s);
  reconciler.step(Tick(), now += 1s);
  CHECK_FALSE(view().kubelet.known);
  CHECK_FALSE(reconciler.state(now).ready);
  read();
  CHECK(reconciler.state(now).ready);
}

TEST_CASE_FIXTURE(Scene, "a change of a source's state is told once, and silence is a failure") {
  const auto told = [&](const absl::Status& status) {
    return reconciler
        .step(Observation{.source = Source::kGpu, .began = now, .status = status, .valid_for = 5s},
              now)
        .size();
  };
  CHECK(told(absl::UnavailableError("a")) == 1);
  CHECK(told(absl::UnavailableError("b")) == 0);
  CHECK(told(absl::NotFoundError("c")) == 1);
  CHECK(told(absl::UnavailableError("a")) == 0);
  CHECK(told(absl::OkStatus()) == 1);
  CHECK(told(absl::OkStatus()) == 0);
  CHECK(reconciler.step(Tick(), now + 5s).empty());
  CHECK(reconciler.step(Tick(), now + 6s).at(0).error == "no answer for 5s");
  CHECK(reconciler.step(Tick(), now + 7s).empty());
}

TEST_CASE_FIXTURE(Scene, "the runtime says which pods count") {
  add("a", "0,16");
  add("b");
  SUBCASE("a finished pod holds nothing") {
    runtime_pod("a").ready = false;
    runtime_pod("a").containers[0].state = ContainerState::kExited;
    read();
    CHECK(row(view(), 0, "cpu").assigned == 0);
    SUBCASE("but a successor that only the checkpoint knows yet does") {
      kubelet.state.cpu_checkpoint = {.entries = {{"new", {{"main", cpus("0,16")}}}}};
      read();
      CHECK(row(view(), 0, "cpu").assigned == 2);
    }
    SUBCASE("even when the checkpoint has its CPUs under another pod") {
      add("c", "0,16");
      kubelet.state.cpu_checkpoint = {.entries = {{"uid-c", {{"main", cpus("0,16")}}}}};
      CHECK(findings() == "");
    }
    SUBCASE("but its successor under the same name does") {
      runtime.pods.push_back(
          {.ref = {.namespace_name = "ns", .name = "a", .uid = "new"}, .ready = true});
      read();
      CHECK(view().pods[0].ref.uid == "new");
      CHECK(row(view(), 0, "cpu").assigned == 2);
    }
  }
  SUBCASE("one whose sandbox cannot start still does") {
    runtime_pod("a").ready = false;
    runtime_pod("a").containers.clear();
    read();
    CHECK(row(view(), 0, "cpu").assigned == 2);
  }
  SUBCASE("a carried pod that it lacks is gone, unless it is down") {
    pod("a").unconfirmed = pod("b").unconfirmed = true;
    runtime.pods.erase(runtime.pods.begin());
    read();
    CHECK(view().pods.size() == 1);
    fail(Source::kRuntime);
    CHECK(view().pods.size() == 2);
  }
}

TEST_CASE_FIXTURE(Scene, "drivers name GPUs, and the worst word on health stands") {
  add("a").devices = {{"nvidia.com/gpu", "MIG-1", {}}};
  drivers.gpus = {
      {.pci_address = gpu(2).id, .product = "short", .gpu = {.health = Health::kUnhealthy}}};
  nvml.gpus = {{.pci_address = gpu(2).id,
                .product = "long",
                .gpu = {.health = Health::kHealthy, .mig_devices = {{.uuid = "MIG-1"}}}}};
  read();
  const DeviceRef& slice = view().pods[0].containers[0].devices[0];
  CHECK(slice.nodes == NodeSet{2});
  CHECK(view().hardware_of(slice)->product == "long");
  CHECK(view().hardware_of(slice)->gpu.health == Health::kUnhealthy);
  CHECK(view().hardware_of(slice)->gpu.index == 2);
}

TEST_CASE_FIXTURE(Scene, "a silence hides one kind for the pods that it matches whole") {
  add("job-1", "0");
  add("my-job-2", "1");
  add("job-3", "2,18").devices = {gpu(3)};
  settings.report.silences = {{.kind = "split_core", .pod = Pattern::compile("job-.*").value()}};
  reconciler.step(settings, now);
  CHECK(findings() == "numa_misaligned warning job-3; split_core info my-job-2");
}

TEST_CASE_FIXTURE(
    Scene, "a runtime that knows no pod makes checks unknown, and clears nothing in the history") {
  add("a", "0,16");
  kernel.cgroups["a"].cpus = cpus("0-3");
  CHECK(lasting() == "cpuset_drift error a");
  ChangeTracker history;
  history.changes_in(reconciler.state(now).view);
  runtime.pods.clear();
  read();
  CHECK(std::ranges::count(view().unknown_checks, UnknownCheck{"cpuset_drift", "runtime"}) == 1);
  CHECK(history.changes_in(reconciler.state(now).view).empty());
}

TEST_CASE_FIXTURE(Scene, "history") {
  ChangeTracker history;
  const auto recorded = [&] {
    std::string text;
    for (const ViewChange& event : history.changes_in(reconciler.state(now).view)) {
      text += std::string(event.type) + ' ' + event.subject.pod.name + "; ";
    }
    return text;
  };
  add("a", "0");
  add("holds-nothing");
  silent = {Source::kRuntime};
  read();
  CHECK(recorded() == "assigned a; raised a; ");
  silent = {};
  read();
  CHECK(recorded() == "");
  fail(Source::kKubelet, 2min);
  CHECK(recorded() == "");
  runtime_pod("a").ref.uid = "recreated";
  read();
  CHECK(recorded() == "released a; assigned a; ");
  pod("a").containers[0].holdings.devices = {gpu(0)};
  read();
  CHECK(recorded() == "assigned a; ");
}

TEST_CASE_FIXTURE(Scene, "a finding's end has its cause") {
  add("a", "0");
  read();
  ChangeTracker tracker;
  tracker.changes_in(reconciler.state(now).view);
  std::string expected;
  SUBCASE("mended") {
    pod("a").containers[0].holdings.cpus = cpus("0,16");
    expected = "it was mended";
  }
  SUBCASE("gone") {
    remove("a");
    expected = "the pod went";
  }
  SUBCASE("silenced") {
    settings.report.silences = {{.kind = "split_core"}};
    expected = "it was silenced";
  }
  SUBCASE("of another severity") {
    settings.report.severities["split_core"] = Severity::kError;
    expected = "its severity changed";
  }
  reconciler.step(settings, now);
  read();
  const std::vector<ViewChange> changes =
      tracker.changes_in(reconciler.state(now).view, settings.report.silences);
  const auto cleared = std::ranges::find(changes, kCleared, &ViewChange::type);
  REQUIRE(cleared != changes.end());
  CHECK(std::string(cleared->cause) == expected);
}

TEST_CASE_FIXTURE(Scene, "a partial reading confirms no finding") {
  add("a", "0,16");
  kernel.cgroups["a"].cpus = cpus("0-3");
  read();
  silent = {Source::kKernel};
  read(1min);
  reconciler.step(Observation{.source = Source::kKernel,
                              .began = now,
                              .readings = readings(),
                              .valid_for = 24h,
                              .is_partial = true},
                  now);
  CHECK(view().findings.empty());
  silent = {};
  CHECK(findings() == "cpuset_drift error a");
}

TEST_CASE_FIXTURE(Scene, "a view that is rebuilt in part equals one that is built anew") {
  add("a", "0,16").devices = {gpu(0)};
  add("b");
  kernel.cgroups["a"].cpus = cpus("0-3");
  usage.containers["a"].anonymous = {{3, kGiB}};
  api.emplace().kubelet_version = "v1.34.0";
  Readings all = readings();
  all.placement = std::make_shared<const PlacementReading>(PlacementReading{.mode = Mode::kDryRun});
  // Each source in turn is the last to answer, and then the first to go.
  for_each_source([&](Source source, std::string_view name, auto member) {
    CAPTURE(name);
    Readings others = all;
    (others.*member).reset();
    Reconciler stepped({.report = settings.report, .report_at_once = true}, others, now);
    const auto equals_view_of = [&](const Readings& expected) {
      NodeView anew = *reconcile_once(expected, settings.report, now).view;
      const NodeView& actual = *stepped.state(now).view;
      const bool has_same_topology = *anew.topology == *actual.topology;
      anew.topology = actual.topology;
      anew.revision = actual.revision;
      return has_same_topology && anew == actual;
    };
    stepped.step(Observation{.source = source, .began = now, .readings = all, .valid_for = 24h},
                 now);
    CHECK(equals_view_of(all));
    stepped.step(SwitchedOff{source}, now);
    CHECK(equals_view_of(others));
  });
}

}  // namespace
}  // namespace berth::test
