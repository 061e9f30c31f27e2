// The history's limits, over more time and events than an agent in a test would see.

#include "agent/history/history_file.h"

#include <doctest/doctest.h>

#include "agent/history/events.h"
#include "tests/support/agent.h"

namespace berth::test {
namespace {

struct FilledHistory {
  FilledHistory() { add(history::kStarted, ""); }
  void add(std::string_view type, const std::string& pod, const std::string& kind = "",
           const std::string& uid = "") {
    v1::Event event = history::make_event(type, {.pod = {"ns", pod, uid}}, std::string(300, 'x'));
    event.set_kind(kind);
    must(file.add(event, now += 1s, [] { return ""; }));
  }
  std::string story(const std::string& pod) {
    history::Filter filter;
    filter.pod.set_namespace_("ns");
    filter.pod.set_pod(pod);
    std::string text;
    const v1::History found = must(file.find(filter));
    for (const v1::Event& event : found.events())
      text += event.type() + (event.ended().empty() ? " " : "+ended ");
    return text;
  }

  TemporaryDirectory folder;
  history::HistoryFile file =
      must(history::HistoryFile::open(folder.path(), sqlite::Database::Access::kCreate));
  WallTime now = must(parse_time("2027-01-01"));
};

TEST_CASE_FIXTURE(FilledHistory, "what has ended goes with age, and what is open stays") {
  add(kAssigned, "stays");
  add(kAssigned, "goes");
  add(kReleased, "goes");
  must(file.prune({14 * 24h, kGiB}, now + 13 * 24h));
  CHECK(story("goes") == "assigned+ended released ");
  must(file.prune({14 * 24h, kGiB}, now + 15 * 24h));
  CHECK(story("goes") == "");
  CHECK(story("stays") == "assigned ");
  CHECK(must(file.find({})).complete_since() == format_exact_time(now));
}

TEST_CASE_FIXTURE(FilledHistory,
                  "churn fills no more than the limit, and does not push out an error") {
  add(kRaised, "sick", "cpuset_drift");
  add(kCleared, "sick", "cpuset_drift");
  for (int batch = 0; batch < 60; ++batch) {
    must(file.transact([&] {
      for (int i = 0; i < 50; ++i) {
        add(kAssigned, std::to_string((batch * 50) + i));
        add(kReleased, std::to_string((batch * 50) + i));
      }
      return file.prune({14 * 24h, kMiB}, now);
    }));
  }
  std::int64_t bytes = 0;
  for (const char* suffix : history::kDatabaseSuffixes)
    bytes += must(identify(history::history_path(folder.path()) + suffix)).size;
  CHECK(bytes <= 1.1 * kMiB);
  CHECK(story("sick") == "raised+ended cleared ");
  CHECK(story("0") == "");
  CHECK(story("2999") == "assigned+ended released ");
}

TEST_CASE_FIXTURE(FilledHistory, "only this run's events have revisions, if the clock goes back") {
  const auto record = [&](const std::string& pod, WallTime time) {
    v1::Event event = history::make_event(kAssigned, {.pod = {"ns", pod}}, "");
    event.set_revision(7);
    must(file.add(event, time, [] { return ""; }));
  };
  record("earlier-run", now + 1h);
  file = must(history::HistoryFile::open(folder.path(), sqlite::Database::Access::kCreate, 2));
  add(history::kStarted, "");
  record("this-run", now - 1h);

  std::map<std::string, std::uint64_t> revisions;
  const v1::History found = must(file.find({}));
  for (const v1::Event& event : found.events()) revisions[event.pod()] = event.revision();
  CHECK(revisions.at("earlier-run") == 0);
  CHECK(revisions.at("this-run") == 7);
}

TEST_CASE_FIXTURE(FilledHistory, "two pods of one name keep their own assignments") {
  add(kAssigned, "db", "", "old");
  add(kAssigned, "db", "", "new");
  add(kReleased, "db", "", "old");
  CHECK(story("db") == "assigned+ended assigned released ");
}

TEST_CASE_FIXTURE(FilledHistory, "a finding that a restarted agent does not raise again is ended") {
  add(kRaised, "mended", "split_core");
  add(kRaised, "lasting", "split_core");
  add(history::kStarted, "");
  add(kRaised, "lasting", "split_core");
  history::Sweep sweep{.active_pods = {"ns/mended", "ns/lasting"}};
  must(file.sweep(sweep, now));
  CHECK(story("mended") == "raised ");
  sweep.covers_findings = true;
  must(file.sweep(sweep, now));
  CHECK(story("mended") == "raised+ended cleared ");
  CHECK(story("lasting") == "raised ");
}

TEST_CASE("the oldest snapshots make room") {
  const TemporaryDirectory folder;
  const WallTime now = std::chrono::system_clock::now();
  std::string newest;
  for (int i = 0; i < 60; ++i)
    newest = must(history::keep_snapshot(folder.path(), now + i * 1s, "0123456789"));
  const auto left = [&](const history::Limits& limits, WallTime time) {
    history::prune_snapshots(folder.path(), limits, time);
    return list_directory(history::snapshot_folder(folder.path()));
  };
  CHECK(left({1h, kMiB}, now).size() == 50);
  CHECK(left({1h, 15}, now) == Words{newest});
  CHECK(left({1h, kMiB}, now + 2h).empty());
}

}  // namespace
}  // namespace berth::test
