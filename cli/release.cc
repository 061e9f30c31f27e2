#include <fmt/format.h>

#include "agent/daemon/allocator_thread.h"
#include "agent/daemon/read_once.h"
#include "base/status.h"
#include "base/text.h"
#include "cli/node_access.h"
#include "cli/terminal.h"
#include "protos/methods.h"
#include "render/json.h"
#include "render/text.h"

namespace berth::cli {
namespace {

absl::StatusOr<v1::ReleaseResponse> release_all(const Arguments& arguments) {
  const auto agent = connect_to_agent(arguments);
  if (agent.ok())
    return (*agent)->ask(methods::node_service::kRelease, v1::ReleaseRequest(),
                         std::chrono::minutes(10));
  if (!absl::IsNotFound(agent.status())) return agent.status();
  ASSIGN_OR_RETURN(const Config config, arguments.config_source().load());
  note("no agent at " + config.socket_path() + "; going by the ledger in " + config.state_dir);
  ASSIGN_OR_RETURN(const NodeState node_state, read_once(config, ReadScope::kPods));
  return release_without_agent(config, node_state);
}

}  // namespace

Outcome release(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const v1::ReleaseResponse response, release_all(arguments));
  const std::string text = fmt::format(
      "Released {}.{}\n", count_of(response.released_size(), "container"),
      response.warnings().empty()
          ? " Berth will not pin again until the file 'released' in its state directory is removed."
          : "");
  RETURN_IF_ERROR(print(arguments.json() ? render::json_document(response)
                                         : text + render::unreleased(response)));
  return response.failed().empty() && response.to_restart().empty() ? Answer::kFine : Answer::kBad;
}

}  // namespace berth::cli
