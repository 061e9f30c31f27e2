// The history on disk, through the real agent.

#include <csignal>

#include "agent/history/history_file.h"
#include "tests/support/fixtures.h"

namespace berth::test {
namespace {

struct KeepingHistory : WholeNode {
  void launch(const Words& more = {}) {
    agent.emplace(flags() + Words{"--state-dir", state_dir} + more);
    wait_for_all_sources(*agent);
  }
  void end(int signal) {
    agent->process().signal(signal);
    REQUIRE(agent->process().wait(Clock::now() + 30s));
    agent.reset();
  }
  // Through the agent if it runs.
  [[nodiscard]] Output ask(const Words& arguments, const Words& environment = {}) const {
    return berth(arguments + Words{"--state-dir", state_dir} +
                     (agent ? Words{"--socket", agent->socket()} : Words()),
                 environment);
  }
  [[nodiscard]] v1::History events(const Words& filter = {}) const {
    return from_json<v1::History>(ask(Words{"history", "-o", "json"} + filter).out);
  }
  // "assigned trainer; stopped; ".
  [[nodiscard]] std::string story(const Words& filter = {}) const {
    std::string text;
    const v1::History found = events(filter);
    for (const v1::Event& event : found.events())
      text += std::string(trim(event.type() + ' ' + event.pod())) + "; ";
    return text;
  }
  [[nodiscard]] bool tells(const std::string& part) const {
    return eventually([&] { return has(story(), part); });
  }
  void drift() const {
    must(write_file(node.cgroup_directory("trainer") + "/cpuset.cpus.effective", "0-63\n"));
  }

  std::string state_dir = root.path() + "/state";
  std::optional<Agent> agent;
};

std::string exactly_now() { return format_exact_time(std::chrono::system_clock::now()); }

TEST_CASE_FIXTURE(KeepingHistory, "a restart is a restart, and what changed meanwhile is marked") {
  launch();
  REQUIRE(tells("assigned trainer"));
  end(SIGTERM);
  CHECK(story() == "started; assigned inference; assigned trainer; stopped; ");
  node.remove("inference");
  must(node.publish());
  launch();
  REQUIRE(tells("released inference"));
  end(SIGKILL);
  launch();
  REQUIRE(eventually([&] { return occurrences(story(), "started") == 3; }));
  CHECK(story() ==
        "started; assigned inference; assigned trainer; stopped; started; released inference; "
        "started; ");
  const v1::History found = events();
  CHECK(found.events(4).gap_since() == found.events(3).time());
  CHECK_FALSE(has(found.events(4).detail(), "cleanly"));
  CHECK(found.events(5).cause() == "the pod went while nothing was recorded");
  CHECK(has(found.events(6).detail(), "did not stop cleanly"));
}

TEST_CASE_FIXTURE(KeepingHistory, "only the events of the running agent have revisions") {
  launch();
  REQUIRE(tells("assigned trainer"));
  CHECK(events({"--pod", "ml/trainer"}).events(0).revision() > 0);
  end(SIGTERM);
  launch();
  agent->wait_for_read();
  node.add({.namespace_name = "ml", .name = "next", .gpus = {1}});
  must(node.publish());
  REQUIRE(tells("assigned next"));
  CHECK(events({"--pod", "ml/trainer"}).events(0).revision() == 0);
  CHECK(events({"--pod", "ml/next"}).events(0).revision() > 0);
}

TEST_CASE_FIXTURE(KeepingHistory,
                  "the history is searched, and says who held what, with and without an agent") {
  launch();
  REQUIRE(tells("assigned trainer"));
  agent->wait_for_read();
  const std::string while_trainer_ran = exactly_now();
  node.remove("trainer");
  must(node.publish());
  REQUIRE(tells("released trainer"));
  agent->wait_for_read();
  const std::string in_between = exactly_now();
  node.add(
      {.namespace_name = "ml", .name = "next", .cpus = node.machine().cores(0, 1, 1), .gpus = {1}});
  must(node.publish());
  REQUIRE(tells("assigned next"));
  SUBCASE("running") {}
  SUBCASE("killed") { end(SIGKILL); }

  CHECK(story({"--pod", "ml/trainer"}) == "assigned trainer; released trainer; ");
  CHECK(story({"--cpu", "1"}) == "assigned trainer; released trainer; assigned next; ");
  CHECK(story({"--since", in_between}) == "assigned next; ");
  CHECK(story({"--since", "12h", "--until", in_between, "--cpu", "33"}) ==
        "assigned trainer; released trainer; ");
  for (const std::string& name :
       {node.machine().gpu_address(1), node.machine().gpu_address(1).substr(5),
        std::string("/dev/nvidia1")})
    CHECK_MESSAGE(story({"--device", name}) == "assigned next; ", name);

  CHECK(has(ask({"whois", "--cpu", "1", "--at", while_trainer_ran}).out, "ml/trainer/main"));
  CHECK(
      has(ask({"whois", "--device", node.machine().gpu_address(0), "--at", while_trainer_ran}).out,
          "ml/trainer/main"));
  CHECK(ask({"whois", "--cpu", "1", "--at", in_between}).status == 1);
  CHECK(from_json<v1::LookupResponse>(ask({"whois", "--cpu", "1", "--at", "now", "-o", "json"}).out)
            .pods(0)
            .name() == "next");
  const Output too_early = ask({"whois", "--cpu", "1", "--at", "2d"});
  CHECK(too_early.status == 2);
  CHECK(has(too_early.err, "complete only since"));
  CHECK(
      has(ask({"history", "--since", "teatime"}).err, "--since: 'teatime' is not a time such as"));
  CHECK(has(ask({"whois", "--pid", "1", "--at", "1h"}).err, "goes with --cpu or --device"));
}

TEST_CASE_FIXTURE(KeepingHistory, "nobody is said to have held nothing while the agent was down") {
  launch();
  REQUIRE(tells("assigned trainer"));
  end(SIGTERM);
  const std::string while_down = exactly_now();
  SUBCASE("it is still down") {}
  SUBCASE("it is back") { launch(); }
  const Output unknown = ask({"whois", "--cpu", "9", "--at", while_down});
  CHECK(unknown.status == 2);
  CHECK(has(unknown.err, "recorded"));
  CHECK(has(ask({"whois", "--cpu", "1", "--at", while_down}).err, "the last holder that is known"));
}

TEST_CASE_FIXTURE(KeepingHistory, "nothing is sure after a kill, or while the kubelet was down") {
  launch();
  REQUIRE(tells("assigned trainer"));
  node.kubelet().stop();
  REQUIRE(eventually([&] { return agent->get("/readyz").status == 503; }));
  const std::string during = exactly_now();
  must(node.kubelet().start());
  REQUIRE(tells("gap"));
  CHECK(ask({"whois", "--cpu", "63", "--at", during}).status == 2);
  CHECK(has(ask({"history", "--pod", "ml/trainer"}).err, "nothing was recorded from"));
  end(SIGKILL);
  CHECK(has(ask({"whois", "--cpu", "63", "--at", "now"}).err, "nothing is recorded since"));
}

TEST_CASE_FIXTURE(KeepingHistory, "an error keeps a snapshot, and its age outlasts a restart") {
  launch();
  drift();
  REQUIRE(tells("raised trainer"));
  const v1::Event raised = events({"--pod", "ml/trainer"}).events(1);
  end(SIGKILL);
  launch();
  REQUIRE(eventually([&] { return summary(agent->node()) == "cpuset_drift error trainer"; }));
  CHECK(occurrences(story(), "raised") == 1);
  must(write_file(root.path() + "/fleet/a.tar.gz", agent->get("/snapshot.tar.gz").body));
  CHECK(has(berth({"fleet", "check", "--from", root.path() + "/fleet", "-o", "json"}).out,
            raised.time().substr(0, 19)));

  node.remove("trainer");
  must(node.publish());
  REQUIRE(tells("cleared trainer"));
  CHECK(has(ask({"history"}).out, "[see it with --from " + raised.snapshot()));
  CHECK(has(berth({"check", "--from", raised.snapshot()}).out, "cpuset_drift: ml/trainer/main"));
  end(SIGTERM);
  CHECK(berth(Words{"uninstall", "--state-dir", state_dir} + flags()).status == 0);
  CHECK_FALSE(exists(state_dir));
}

TEST_CASE_FIXTURE(KeepingHistory, "an idle node writes nothing") {
  launch();
  REQUIRE(tells("assigned trainer"));
  const std::string log = history::history_path(state_dir) + "-wal";
  const FileIdentity before = must(identify(log));
  for (int i = 0; i < 20; ++i) agent->wait_for_read();
  CHECK(tells("assigned trainer"));
  CHECK(must(identify(log)) == before);
}

TEST_CASE_FIXTURE(KeepingHistory, "a history that cannot be read is set aside") {
  const std::string path = history::history_path(state_dir);
  must(make_directories(state_dir));
  SUBCASE("it is no database") { must(write_file(path, std::string(8192, 'x'))); }
  SUBCASE("it is of a later format") {
    must(must(sqlite::Database::open(path, sqlite::Database::Access::kCreate))
             .run("PRAGMA user_version = 2"));
  }
  const std::string content = must(read_file(path));
  CHECK(ask({"history"}).status == 2);
  launch();
  CHECK(tells("assigned trainer"));
  CHECK(must(read_file(history::damaged_history_path(state_dir))) == content);
  CHECK(has(agent->log(), "the history starts afresh"));
}

TEST_CASE_FIXTURE(KeepingHistory, "a history whose table lacks a column is set aside") {
  launch();
  REQUIRE(tells("assigned trainer"));
  end(SIGTERM);
  must(must(sqlite::Database::open(history::history_path(state_dir),
                                   sqlite::Database::Access::kCreate))
           .run("ALTER TABLE events DROP COLUMN run"));
  launch();
  CHECK(tells("assigned trainer"));
  CHECK(exists(history::damaged_history_path(state_dir)));
}

TEST_CASE_FIXTURE(KeepingHistory, "while the disk fails, the history waits in memory") {
  const std::string obstacle = history::history_path(state_dir);
  must(make_directories(obstacle));
  launch();
  REQUIRE(tells("assigned trainer"));
  CHECK(has(ask({"history"}).err, "only in the agent's memory"));
  CHECK(agent->metric("berth_history_up") == 0);
  remove_tree(obstacle);
  CHECK(eventually([&] { return agent->metric("berth_history_up") == 1; }));
  end(SIGKILL);
  CHECK(story() == "started; assigned inference; assigned trainer; ");
}

TEST_CASE_FIXTURE(KeepingHistory, "a history that cannot be written for now holds up nothing") {
  launch();
  REQUIRE(tells("assigned trainer"));
  sqlite::Database rival = must(
      sqlite::Database::open(history::history_path(state_dir), sqlite::Database::Access::kCreate));
  must(rival.run("BEGIN IMMEDIATE"));
  node.remove("inference");
  must(node.publish());
  CHECK(eventually([&] { return agent->node().pods_size() == 2; }));
  CHECK(eventually([&] { return agent->metric("berth_history_up") == 0; }));
  CHECK(agent->get("/readyz").status == 200);
  must(rival.run("ROLLBACK"));
  CHECK(eventually([&] { return agent->metric("berth_history_up") == 1; }));
  CHECK(occurrences(story(), "released inference") == 1);
}

TEST_CASE("times are taken as people type them") {
  const WallTime now = must(parse_time("2027-01-15T08:30:00Z"));
  const absl::TimeZone plus_two = absl::FixedTimeZone(2 * 3600);
  for (const auto& [typed, meant] : std::vector<std::pair<std::string, std::string>>{
           {"12h", "2027-01-14T20:30:00Z"},
           {" 90M ago", "2027-01-15T07:00:00Z"},
           {"1d12h", "2027-01-13T20:30:00Z"},
           {"03:00", "2027-01-15T01:00:00Z"},
           {"3:00:05", "2027-01-15T01:00:05Z"},
           {"23:00", "2027-01-14T21:00:00Z"},
           {"03:00 UTC", "2027-01-15T03:00:00Z"},
           {"09:00Z", "2027-01-14T09:00:00Z"},
           {"2027-01-10", "2027-01-09T22:00:00Z"},
           {"2027-01-10t05:00:00.250z", "2027-01-10T05:00:00Z"},
           {"2027-01-10 05:00-01:00", "2027-01-10T06:00:00Z"}})
    CHECK_MESSAGE(format_time(must(parse_past_time(typed, now, plus_two))) == meant, typed);
  for (const char* typed : {"", "12", "-1h", "25:00", "d", "1d-1h", "last night"})
    CHECK_MESSAGE(!parse_past_time(typed, now, plus_two).ok(), typed);
}

}  // namespace
}  // namespace berth::test
