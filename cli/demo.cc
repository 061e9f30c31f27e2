#include <fmt/format.h>

#include <future>

#include "agent/daemon/daemon.h"
#include "cli/node_access.h"
#include "cli/terminal.h"
#include "demo/story.h"
#include "model/status.h"
#include "providers/hardware/hardware.h"
#include "providers/os/temporary_directory.h"
#include "render/text.h"

namespace berth::cli {
namespace {

using namespace std::chrono_literals;

absl::StatusOr<std::unique_ptr<Daemon>> start_agent(const demo::SimulatedNode& node,
                                                    const std::string& socket, bool once) {
  ConfigSource source{.flags = {{"host_root", {node.root()}},
                                {"topology", {node.topology_file()}},
                                {"socket", {socket}},
                                {"log_level", {"error"}}}};
  if (!once) {
    if (auto daemon = Daemon::start(source); daemon.ok()) return daemon;
  }
  source.flags["listen"] = {"127.0.0.1:0"};  // The usual port may be taken.
  return Daemon::start(source);
}

// Usage is the last thing to be read.
absl::StatusOr<v1::Node> wait_for_whole_view(const std::string& socket) {
  ASSIGN_OR_RETURN(const auto agent, rpc::Client::connect(socket, {}));
  for (const TimePoint deadline = Clock::now() + 20s; Clock::now() < deadline;
       std::this_thread::sleep_for(20ms)) {
    ASSIGN_OR_RETURN(auto node, agent->ask<v1::Node>("/berth.v1.NodeService/GetNode",
                                                     v1::GetNodeRequest(), kAgentTimeout));
    if (node.ready() && !node.usage().empty()) return node;
  }
  return absl::DeadlineExceededError("the agent did not become ready");
}

std::string next_steps(const std::string& socket, const std::string& address, int pid) {
  return fmt::format(R"(
Pods come and go on this simulated node until you press Ctrl-C. In another terminal, try:

  export BERTH_SOCKET={0} PATH={1}:$PATH
  berth status
  berth check
  berth explain ml/trainer
  berth watch

  berth whois --pid {2}
  curl http://{3}/metrics
  grpcurl -plaintext unix://$BERTH_SOCKET v1.PodResourcesLister/List
)",
                     socket, parent_of(read_link("/proc/self/exe")), pid, address);
}

}  // namespace

Outcome demo(const Arguments& arguments) {
  const Signals signals;
  const TemporaryDirectory folder;
  const std::string socket = folder.path() + "/berth.sock";
  prepare_hwloc("");  // The simulated servers start threads.
  demo::SimulatedNode node(folder.path(), demo::Machine());
  demo::add_opening_pods(node);
  RETURN_IF_ERROR(node.start());
  ASSIGN_OR_RETURN(const auto daemon, start_agent(node, socket, arguments.once));
  const std::future<void> running = std::async(std::launch::async, [&] { daemon->run(signals); });

  const auto show = [&]() -> absl::Status {
    ASSIGN_OR_RETURN(const v1::Node view, wait_for_whole_view(socket));
    RETURN_IF_ERROR(print(render::status(view, wants_colour())));
    if (arguments.once)
      return print(
          "\nRun this without --once to keep the node up and try the other commands on it.\n");
    RETURN_IF_ERROR(print(next_steps(socket, daemon->http_address(), node.pid_of("trainer"))));
    for (int turn = 0; running.wait_for(3s) == std::future_status::timeout; ++turn) {
      demo::play_turn(node, turn);
      RETURN_IF_ERROR(node.publish());
    }
    return absl::OkStatus();
  };
  const absl::Status shown = show();
  daemon->stop();
  RETURN_IF_ERROR(shown);
  return Answer::kFine;
}

}  // namespace berth::cli
