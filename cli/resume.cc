#include "agent/actuate/state_dir.h"
#include "base/status.h"
#include "base/text.h"
#include "cli/node_access.h"
#include "cli/terminal.h"
#include "protos/methods.h"
#include "render/json.h"

namespace berth::cli {
namespace {

absl::StatusOr<v1::ResumeResponse> ask_to_resume(const Arguments& arguments) {
  v1::PodSelection pods;
  if (!arguments.path.empty()) {
    ASSIGN_OR_RETURN(pods, parse_pod_name(arguments.path));
  }
  const auto agent = connect_to_change(arguments);
  if (agent.ok())
    return unless_too_old((*agent)->ask(methods::node_service::kResume, pods, kAgentTimeout));
  // Only an agent can place a pod again.
  if (!absl::IsNotFound(agent.status()) || !arguments.path.empty()) return agent.status();
  ASSIGN_OR_RETURN(const Config config, arguments.config_source().load());
  note("no agent at " + config.socket_path() + "; going by " + config.state_dir);
  const StateDir state_dir(config.state_dir);
  v1::ResumeResponse response;
  ASSIGN_OR_RETURN(const bool had_pods, state_dir.forget_released_pods());
  response.set_node(had_pods || state_dir.is_released());
  RETURN_IF_ERROR(state_dir.unmark_released());
  return response;
}

}  // namespace

Outcome resume(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const v1::ResumeResponse response, ask_to_resume(arguments));
  std::string text = response.node() ? "The release has ended. Berth does as its mode says.\n" : "";
  for (const std::string& pod : response.pods())
    text += printable(pod) + " will be placed again.\n";
  if (text.empty()) text = "Nothing was released.\n";
  RETURN_IF_ERROR(print(arguments.json() ? render::json_document(response) : text));
  return Answer::kFine;
}

}  // namespace berth::cli
