#include <fmt/format.h>

#include <filesystem>
#include <future>

#include "agent/daemon/daemon.h"
#include "base/os/environment.h"
#include "base/os/temporary_directory.h"
#include "base/status.h"
#include "cli/node_access.h"
#include "cli/terminal.h"
#include "demo/story.h"
#include "protos/methods.h"
#include "providers/hardware/hardware.h"
#include "render/text.h"

namespace berth::cli {
namespace {

using namespace std::chrono_literals;

absl::StatusOr<std::unique_ptr<Daemon>> start_agent(const demo::SimulatedNode& node,
                                                    const std::string& socket,
                                                    const Arguments& arguments) {
  // Whatever a config says, the agent sees only the simulated node.
  ConfigSource source{.file = arguments.config_file,
                      .flags = {{"host_root", {node.root()}},
                                {"topology", {node.topology_file()}},
                                {"socket", {socket}},
                                {"state_dir", {node.root() + "/var/lib/berth"}},
                                {"kubelet_socket", {}},
                                {"runtime_socket", {""}},
                                {"nri_socket", {""}},
                                {"plugin_dir", {""}},
                                {"feature_file", {""}}}};
  source.flags.insert(arguments.flags.begin(), arguments.flags.end());
  source.flags.try_emplace("log_level", std::vector<std::string>{"error"});
  if (!arguments.once || source.flags.contains("listen")) {
    auto daemon = Daemon::start(source);
    if (daemon.ok() || source.flags.contains("listen")) return daemon;
  }
  source.flags["listen"] = {"127.0.0.1:0"};  // The usual port may be taken.
  return Daemon::start(source);
}

// Waits until the agent has read every source. Usage is the last to be read.
absl::StatusOr<v1::Node> wait_for_whole_view(const std::string& socket) {
  ASSIGN_OR_RETURN(const auto agent, rpc::Client::connect(socket, {}));
  for (const TimePoint deadline = Clock::now() + 20s; Clock::now() < deadline;
       std::this_thread::sleep_for(20ms)) {
    ASSIGN_OR_RETURN(auto node, agent->ask(methods::node_service::kGetNode, v1::GetNodeRequest(),
                                           kAgentTimeout));
    if (node.ready() && !node.usage().empty()) return node;
  }
  return absl::DeadlineExceededError("the agent did not become ready");
}

std::string next_steps(const std::string& socket, const std::string& address, const v1::Pod& pod,
                       int pid) {
  return fmt::format(R"(
Pods come and go on this simulated node until you press Ctrl-C. In another terminal, try:

  export BERTH_SOCKET={0} PATH={1}:$PATH
  berth status
  berth check
  berth explain {4}/{5}
  berth watch
  berth whois --pid {2}
  curl http://{3}/metrics
  grpcurl -plaintext unix://$BERTH_SOCKET v1.PodResourcesLister/List

The node map is at http://{3}/
)",
                     socket, std::filesystem::canonical(own_program()).parent_path().string(), pid,
                     address, pod.namespace_(), pod.name());
}

}  // namespace

Outcome demo(const Arguments& arguments) {
  const Signals signals;
  const TemporaryDirectory folder;
  const std::string socket = folder.path() + "/berth.sock";
  prepare_hwloc("");  // The simulated servers start threads.
  demo::SimulatedNode node(folder.path(), arguments.full ? demo::kFullNode : demo::Machine());
  if (arguments.full) {
    demo::fill(node, demo::kFullPods);
  } else {
    demo::add_opening_pods(node);
  }
  RETURN_IF_ERROR(node.start());
  RETURN_IF_ERROR(write_file(node.root() + "/proc/stat", node.machine().idle_proc_stat()));
  ASSIGN_OR_RETURN(const auto daemon, start_agent(node, socket, arguments));
  const std::future<void> running = std::async(std::launch::async, [&] { daemon->run(signals); });

  const auto show = [&]() -> absl::Status {
    ASSIGN_OR_RETURN(const v1::Node view, wait_for_whole_view(socket));
    RETURN_IF_ERROR(print(render::status(view, wants_colour())));
    if (arguments.once)
      return print(
          "\nRun this without --once to keep the node up and try the other commands on it.\n");
    const v1::Pod& example = *std::ranges::find_if(
        view.pods(), [](const v1::Pod& pod) { return !pod.containers(0).cpus().empty(); });
    RETURN_IF_ERROR(
        print(next_steps(socket, daemon->http_address(), example, node.pid_of(example.name()))));
    for (int turn = 0; running.wait_for(3s) == std::future_status::timeout; ++turn) {
      demo::play_step(node, turn);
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
