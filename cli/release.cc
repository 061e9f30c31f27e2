#include <fmt/format.h>

#include "agent/daemon/allocator_thread.h"
#include "agent/daemon/interrupt_thread.h"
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

absl::StatusOr<v1::ReleaseResponse> ask_to_release(const Arguments& arguments,
                                                   const v1::PodSelection& pods) {
  using namespace methods::node_service;
  constexpr Duration kTimeout = std::chrono::minutes(10);
  const auto agent = connect_to_change(arguments);
  if (agent.ok()) {
    if (arguments.all && !arguments.dry_run)
      return (*agent)->ask(kRelease, v1::ReleaseRequest(), kTimeout);
    return unless_too_old(
        (*agent)->ask(arguments.dry_run ? kPreviewRelease : kReleasePod, pods, kTimeout));
  }
  if (!absl::IsNotFound(agent.status())) return agent.status();
  ASSIGN_OR_RETURN(const Config config, arguments.config_source().load());
  note("no agent at " + config.socket_path() + "; going by the ledger in " + config.state_dir);
  ASSIGN_OR_RETURN(
      const NodeState node_state,
      read_once(config, arguments.dry_run ? ReadScope::kEverything : ReadScope::kPods));
  auto response = release_without_agent(config, node_state, pods, arguments.dry_run);
  // The masks are given back even if the containers cannot be.
  v1::ReleaseResponse unreported;
  if (arguments.all)
    release_interrupts(config, arguments.dry_run, response.ok() ? *response : unreported);
  return response;
}

std::string summary(const Arguments& arguments, const v1::ReleaseResponse& response) {
  const std::string containers =
      count_of(response.released_size(), "container") +
      (response.interrupts().empty() ? ""
                                     : " and " + count_of(response.interrupts_size(), "interrupt"));
  if (arguments.dry_run) {
    std::string text = "Would release " + containers + ". Nothing has changed.\n";
    for (const auto* names : {&response.released(), &response.interrupts()}) {
      for (const std::string& name : *names) text += "  " + printable(name) + '\n';
    }
    return text;
  }
  if (!response.warnings().empty()) return "Released " + containers + ".\n";
  return fmt::format("Released {}. Berth will not pin {}again until berth resume is run.\n",
                     containers, arguments.all ? "" : "this pod ");
}

}  // namespace

Outcome release(const Arguments& arguments) {
  if (arguments.all != arguments.path.empty())
    return absl::InvalidArgumentError("give either NAMESPACE/POD or --all");
  v1::PodSelection pods;
  if (!arguments.all) {
    ASSIGN_OR_RETURN(pods, parse_pod_name(arguments.path));
  }
  ASSIGN_OR_RETURN(const v1::ReleaseResponse response, ask_to_release(arguments, pods));
  RETURN_IF_ERROR(print(arguments.json()
                            ? render::json_document(response)
                            : summary(arguments, response) + render::unreleased(response)));
  return response.failed().empty() && response.to_restart().empty() ? Answer::kFine : Answer::kBad;
}

}  // namespace berth::cli
