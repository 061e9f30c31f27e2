// Holds this version to the released one. `./dev test --record-golden` has the released program
// write tests/data/released again.

#include <nlohmann/json.hpp>
#include <re2/re2.h>

#include <set>

#include "base/os/environment.h"
#include "providers/ledger/ledger.h"
#include "tests/support/enforcing.h"

namespace berth::test {
namespace {

const std::string kGoldenLedger = "tests/data/released/ledger";
const std::string kGoldenKeys = "tests/data/released/enforcing.txt";

std::string released_program() { return environment_variable("RELEASED_BERTH"); }
bool is_recording() { return !environment_variable("RECORD_GOLDEN").empty(); }

// A node with every kind of entry that a ledger has.
struct BusyNode : Enforcing {
  void fill() {
    node.set_config("mode: enforce\npolicies: [{policy: closest, rules: [{allow: [groups]}]}]");
    launch_with_nri();
    const Labels groups = {
        {"berth.dev/groups", R"([{"name":"rx","cpus":2},{"name":"tx","cpus":2}])"}};
    node.run({.name = "gap", .milli = 2000});
    node.run({.name = "web", .milli = 500});
    node.run({.name = "odd", .milli = 3000});
    node.run({.name = "trainer", .milli = 4000, .gpus = {2}});
    node.run({.name = "radio", .milli = 4000, .annotations = groups});
    node.run({.name = "hooked", .milli = 500, .gpus = {3}, .gpu_nodes = false});
    node.run({.name = "too-big", .milli = 30'000});
    // So that placing them afresh would put them elsewhere.
    node.remove("gap");
    REQUIRE(eventually([&] {
      return node.get("too-big").cgroup.cpus.contains(1) && node.get("web").cgroup.cpus.contains(1);
    }));
    settle();
  }

  void check_restart_moves_nothing() {
    const Words pods = {"web", "odd", "trainer", "radio", "hooked", "too-big"};
    std::map<std::string, ScriptedNode::Container> before;
    for (const std::string& pod : pods) before[pod] = node.get(pod);
    const PlacementReading saved = must(read_ledger(ledger()));
    launch_with_nri();
    settle();
    for (const std::string& pod : pods) {
      CHECK_MESSAGE(node.get(pod).cgroup == before[pod].cgroup, pod);
      CHECK_MESSAGE(node.get(pod).updates == before[pod].updates, pod);
    }
    // A ledger that was rebuilt from the cgroups would lack the groups and the explanations.
    CHECK(must(read_ledger(ledger())) == saved);
  }

  // The names of the metrics with their labels, and the keys of the JSON.
  [[nodiscard]] std::set<std::string> public_names() const {
    std::set<std::string> names;
    const std::string metrics = agent->get("/metrics").body;
    for (const std::string_view line : split(metrics, '\n')) {
      std::string series(line.substr(0, line.rfind(' ')));
      RE2::GlobalReplace(&series, R"(="[^"]*")", "");
      if (series.starts_with("berth_")) names.insert(series);
    }
    for (const Words& command : {Words{"status"}, {"explain", "ns/radio"}, {"release", "--all"}}) {
      const auto answer =
          nlohmann::json::parse(agent->ask(command + Words{"-o", "json"}).out).flatten();
      for (const auto& item : answer.items()) {
        std::string key = item.key();
        RE2::GlobalReplace(&key, "/[0-9]+", "");
        // With the keys above it, any of which is itself a value where it is null.
        for (; key != "/"; key = parent_of(key)) names.insert(command[0] + ' ' + key);
      }
    }
    return names;
  }

  [[nodiscard]] std::string ledger() const { return ledger_path(node.state_dir()); }
};

TEST_SUITE("the released version's interface") {
  TEST_CASE("nothing is removed from the interface, or renamed") {
    const Output output = run({"tests/released/interface.sh", "check", built("berth")}, {}, 5min);
    CHECK_MESSAGE(output.status == 0, output.out, output.err);
  }

  TEST_CASE("the check of the interface fails on a removal, and allows an addition") {
    const Output output =
        run({"tests/released/interface.sh", "self-test", built("berth")}, {}, 5min);
    CHECK_MESSAGE(output.status == 0, output.out, output.err);
  }

  TEST_CASE("an upgrade decides alike, opens the released ledger whole, and moves nothing") {
    if (is_recording()) {
      BusyNode released;
      released.program = released_program();
      released.fill();
      must(write_file(kGoldenLedger, must(read_file(released.ledger()))));
      std::string text;
      for (const std::string& name : released.public_names()) text += name + '\n';
      must(write_file(kGoldenKeys, text));
    }
    BusyNode upgraded;
    upgraded.fill();
    upgraded.kill();
    const auto without_wording = [](const std::string& path) {
      PlacementReading ledger = must(read_ledger(path));
      for (Placement& placement : ledger.placements) placement.allocation.explanation.clear();
      return ledger;
    };
    CHECK(without_wording(upgraded.ledger()) == without_wording(kGoldenLedger));
    must(write_file(upgraded.ledger(), must(read_file(kGoldenLedger))));
    upgraded.check_restart_moves_nothing();

    upgraded.node.run({.name = "new", .milli = 500});
    upgraded.settle();
    const std::set<std::string> names = upgraded.public_names();
    const std::string golden = must(read_file(kGoldenKeys));
    for (const std::string_view name : split(trim(golden), '\n'))
      CHECK_MESSAGE(names.contains(std::string(name)), name);
  }
}

TEST_SUITE("the released version's program, which CI builds" *
           doctest::skip(released_program().empty())) {
  TEST_CASE_FIXTURE(BusyNode, "a rollback opens this version's ledger whole, and moves nothing") {
    fill();
    kill();
    program = released_program();
    check_restart_moves_nothing();
  }
}

}  // namespace
}  // namespace berth::test
