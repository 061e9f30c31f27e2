// The agent under clients that misbehave, and commands on input that is made to be costly.

#include <sys/socket.h>

#include <csignal>
#include <filesystem>
#include <thread>

#include "base/os/process_setup.h"
#include "base/os/unix_socket.h"
#include "providers/ledger/ledger.h"
#include "tests/bench/subjects.h"
#include "tests/support/raw_calls.h"
#include "tests/support/scripted_node.h"

namespace berth::test {
namespace {

std::string repeated(std::string_view part, std::size_t times) {
  std::string text;
  for (std::size_t i = 0; i < times; ++i) text += part;
  return text;
}

// The longest that `ask` takes, when it is repeated for three seconds.
double worst_milliseconds(const std::function<void()>& ask) {
  Duration worst{};
  for (const TimePoint end = Clock::now() + 3s; Clock::now() < end;
       std::this_thread::sleep_for(20ms))
    worst = std::max(worst, timed(ask));
  return milliseconds(worst);
}

double slowest_probe(const Agent& agent) {
  return worst_milliseconds([&] {
    if (agent.get("/healthz").status != 200) throw std::runtime_error("a probe failed");
  });
}

void measure_unread_calls(const FullNode& full, int connections, const std::string& method) {
  Agent agent(full.all_sources());
  agent.wait_until_ready();
  const int pid = agent.process().pid();
  const auto modest = connect(agent.socket());
  call_list(*modest);
  std::vector<Descriptor> greedy(connections);
  for (Descriptor& client : greedy) client = must(connect_socket(agent.socket()));
  const std::string calls = start_of_calls(method, 256);
  for (const Descriptor& client : greedy)
    ::send(client.get(), calls.data(), calls.size(), MSG_NOSIGNAL);
  fmt::print("{} connections start 256 calls of {} each, and never read\n", connections,
             base_name(method));
  report("another client's slowest List", worst_milliseconds([&] { call_list(*modest); }), "ms");
  std::this_thread::sleep_for(35s);
  report("peak resident memory", peak_mebibytes(pid), "MiB");
  report("resident memory 35 s later", status_field(pid, "VmRSS:") / 1024, "MiB");
}

void measure_crowd(const FullNode& full) {
  Agent agent(full.all_sources());
  agent.wait_until_ready();
  std::vector<Descriptor> crowd(200);
  for (Descriptor& client : crowd) {
    client = connect_tcp(agent.port());
    constexpr std::string_view kRequest = "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n";
    ::send(client.get(), kRequest.data(), kRequest.size(), MSG_NOSIGNAL);
  }
  fmt::print("200 connections ask for the node map at once\n");
  report("the slowest /healthz", slowest_probe(agent), "ms");
  report("peak resident memory", peak_mebibytes(agent.process().pid()), "MiB");
}

void measure_reloads(const FullNode& full) {
  std::string rules;
  for (int i = 0; i < 1000; ++i)
    rules += fmt::format("{{match: {{namespace: 'team-{}-.*'}}, align: numa}},", i);
  const std::string config = full.root.path() + "/rules.yaml";
  must(write_file(config, "policies: [{policy: closest, rules: [" + rules + "]}]"));
  Agent agent(full.all_sources() + Words{"--config", config});
  agent.wait_until_ready();
  const int pid = agent.process().pid();
  std::jthread storm([pid](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(10ms)) ::kill(pid, SIGHUP);
  });
  fmt::print("SIGHUP every 10 ms, with 1,000 rules\n");
  report("the slowest /healthz", slowest_probe(agent), "ms");
  report("SIGTERM to the start of the shutdown", milliseconds(timed([&] {
           agent.process().signal(SIGTERM);
           eventually([&] { return has(agent.log(), "stopping"); });
         })),
         "ms");
}

// Two agents run at once, so that a busy host slows them alike.
void measure_crash_loop() {
  ScriptedNode healthy(kFullNode);
  ScriptedNode crashing(kFullNode);
  for (int i = 0; i < demo::kFullPods; ++i) {
    for (ScriptedNode* node : {&healthy, &crashing})
      node->run({.name = fmt::format("pod-{}", i), .milli = 250});
  }
  crashing.stop("pod-0");
  Agent calm(healthy.flags() + Words{"--nri-socket=none"});
  Agent waiting(crashing.flags() + Words{"--nri-socket=none"});
  std::this_thread::sleep_for(20s);
  const Duration calm_before = cpu_time(calm.process().pid());
  const Duration before = cpu_time(waiting.process().pid());
  std::this_thread::sleep_for(30s);
  fmt::print("A container is in a crash loop's back-off, while Berth enforces without NRI\n");
  report("CPU over that without it",
         milliseconds(cpu_time(waiting.process().pid()) - before) /
             milliseconds(cpu_time(calm.process().pid()) - calm_before),
         "times");
}

void report_peak(const std::string& input, const Words& arguments, const std::string& errors) {
  double peak = 0;
  const auto child = must(Child::start(Words{built("berth")} + arguments, {.error_file = errors}));
  // A process that has ended no longer tells its peak.
  while (!child->read_output(Clock::now() + 1ms).ok())
    peak = std::max(peak, peak_mebibytes(child->pid()));
  const int status = child->wait(Clock::now() + 1min).value_or(-1);
  report(fmt::format("{}: exit {}", input, status), peak, "MiB");
}

void measure_costly_input(const FullNode& full) {
  fmt::print("Peak memory on costly input\n");
  const TemporaryDirectory folder;
  const std::string errors = folder.path() + "/errors";
  const std::string file = folder.path() + "/input.yaml";
  const std::string snapshot = folder.path() + "/snapshot";
  std::filesystem::copy("tests/data/nodes/empty", snapshot);
  must(write_file(file, "export_labels: ['" + repeated("\\pL", 20'000) + "']"));
  report_peak("a pattern of 20,000 classes", {"config", "check", file}, errors);
  for (const std::string_view part : {"[", "---\n"}) {
    must(write_file(file, repeated(part, 4'000'000 / part.size())));
    report_peak(fmt::format("a 4 MB manifest of {}", trim(part)),
                {"plan", file, "--from", snapshot}, errors);
  }
  must(remove_file(snapshot + "/list.pb"));
  must(write_file(snapshot + "/list.json",
                  R"({"podResources": [)" + repeated("{},", 1'000'000) + "{}]}"));
  report_peak("a 3 MB list.json of empty pods", {"status", "--from", snapshot}, errors);

  must(write_file(ledger_path(folder.path()), std::string(200 * kMiB, 'x')));
  Agent agent(full.all_sources() + Words{"--state-dir", folder.path()});
  agent.wait_until_ready();
  std::this_thread::sleep_for(2s);
  report("an agent with a 200 MiB ledger", peak_mebibytes(agent.process().pid()), "MiB");
}

}  // namespace

void measure_load() {
  prepare_process();
  const FullNode full;
  measure_unread_calls(full, 32, "/berth.v1.NodeService/GetNode");
  measure_unread_calls(full, 500, demo::SimulatedKubelet::kList);
  measure_crowd(full);
  measure_reloads(full);
  measure_costly_input(full);
  measure_crash_loop();
}

}  // namespace berth::test
