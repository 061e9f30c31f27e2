// `berth fleet` on many saved nodes, and the history at its default size.

#include <filesystem>

#include "agent/history/events.h"
#include "agent/history/history_file.h"
#include "providers/snapshot/snapshot_files.h"
#include "tests/bench/report.h"
#include "tests/support/agent.h"
#include "tests/support/process_stats.h"

namespace berth::test {
namespace {

void time_command(const std::string& title, const Words& arguments,
                  std::optional<double> most_seconds) {
  double peak = 0;
  const TimePoint start = Clock::now();
  const auto child = must(Child::start(Words{built("berth")} + arguments, {}));
  // A process that has ended no longer tells its peak.
  while (!child->read_output(Clock::now() + 20ms).ok())
    peak = std::max(peak, peak_mebibytes(child->pid()));
  if (child->wait(Clock::now() + 10s).value_or(2) > 1) throw std::runtime_error(title + " failed");
  report(title, to_seconds(Clock::now() - start), "s", most_seconds);
  report("  peak memory", peak, "MiB", 500);
}

// Each node is read and judged by itself, though their files are links to a few.
void time_fleet(const Words& models, int size, std::optional<double> most_seconds) {
  const TemporaryDirectory folder;
  for (int i = 0; i < size; ++i)
    std::filesystem::create_directory_symlink(std::filesystem::absolute(models[i % models.size()]),
                                              fmt::format("{}/node-{}", folder.path(), i));
  for (const Words& command : {Words{"status"},
                               {"check"},
                               {"plan", "examples/pods/trainer.yaml"},
                               {"plan", "examples/pods/trainer.yaml", "-o", "json"}})
    time_command(
        fmt::format("{} nodes: {}{}", size, command[0], command.size() > 2 ? " as JSON" : ""),
        Words{"fleet"} + command + Words{"--from", folder.path()}, most_seconds);
}

void time_history(int pods) {
  const TemporaryDirectory folder;
  auto file = must(history::HistoryFile::open(folder.path(), sqlite::Database::Access::kCreate));
  WallTime time = std::chrono::system_clock::now() - 24h;
  must(file.transact([&] {
    for (int i = 0; i < pods; ++i) {
      for (const std::string_view type : {kAssigned, kReleased}) {
        v1::Event event = history::make_event(
            type, {.pod = {"ml", fmt::format("job-{}", i)}, .name = "main"}, std::string(120, 'x'));
        event.set_cpus(fmt::format("{}-{}", i % 200, (i % 200) + 3));
        must(file.add(event, time += 100ms, [] { return ""; }));
      }
    }
    return absl::OkStatus();
  }));
  time_command(fmt::format("{} events: history --cpu", 2 * pods),
               {"history", "--cpu", "7", "--state-dir", folder.path()}, {});
}

}  // namespace

void measure_fleet() {
  fmt::print("berth fleet, on the lab's recorded nodes\n");
  Words recorded;
  for (const std::string& name : list_directory("tests/data/nodes"))
    recorded.push_back("tests/data/nodes/" + name);
  time_fleet(recorded, 400, 3);
  time_fleet(recorded, 4000, 30);

  fmt::print("On snapshots of the full node\n");
  const TemporaryDirectory folder;
  demo::SimulatedNode node(folder.path() + "/root", kFullNode);
  demo::fill(node, demo::kFullPods);
  must(node.start());
  const Agent agent(
      {"--host-root", node.root(), "--topology", node.topology_file(), "--kubelet-settle-time=0s"});
  agent.wait_until_ready();
  agent.wait_for_read("kernel");
  Page page;
  for (const char* which : {"first", "next"})
    report(fmt::format("The agent makes its {} snapshot", which),
           milliseconds(timed([&] { page = agent.get("/snapshot.tar.gz"); })), "ms");
  report("Its size", static_cast<double>(page.body.size()) / kKiB, "KiB");
  must(write_snapshot_folder(folder.path() + "/full", must(unpack_archive(page.body))));
  time_fleet({folder.path() + "/full"}, 400, {});

  fmt::print("The history\n");
  for (const int pods : {7000, 70'000}) time_history(pods);
}

}  // namespace berth::test
