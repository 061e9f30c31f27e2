#include "agent/reconcile/change_tracker.h"
#include "base/status.h"
#include "base/text.h"
#include "cli/history_access.h"
#include "cli/node_access.h"
#include "cli/terminal.h"
#include "render/json.h"
#include "render/text.h"

namespace berth::cli {
namespace {

void add_holder(const v1::Event& assignment, v1::LookupResponse& response) {
  *response.add_assignments() = assignment;
  v1::Pod& pod = *response.add_pods();
  pod.set_namespace_(assignment.namespace_());
  pod.set_name(assignment.pod());
  if (!assignment.pod_uid().empty()) pod.set_uid(assignment.pod_uid());
  if (assignment.container().empty()) {
    pod.set_cpus(assignment.cpus());
    return;
  }
  v1::Container& container = *pod.add_containers();
  container.set_name(assignment.container());
  container.set_cpus(assignment.cpus());
}

Outcome whois_at(const Arguments& arguments) {
  if (!arguments.cpu && trim(arguments.device.value_or("")).empty())
    return absl::InvalidArgumentError("--at goes with --cpu or --device");
  v1::GetHistoryRequest request;
  ASSIGN_OR_RETURN(*request.mutable_at(), typed_time("--at", *arguments.at));
  if (request.at().empty() || request.at() > format_exact_time(std::chrono::system_clock::now()))
    return absl::InvalidArgumentError("--at needs a time that has passed");
  if (arguments.cpu) request.set_cpu(*arguments.cpu);
  if (arguments.device) request.set_device(printable(*arguments.device));
  ASSIGN_OR_RETURN(const v1::History found, read_history(arguments, request));

  v1::LookupResponse response;
  std::string doubt;
  if (request.at() < found.complete_since())
    doubt = "the history is complete only since " + found.complete_since();
  for (const v1::Event& event : found.events()) {
    if (event.type() == kAssigned)
      add_holder(event, response);
    else if (event.gap_since().empty())
      doubt = "nothing is recorded since " + event.time();
    else
      doubt = "nothing was recorded from " + event.gap_since() + " to " + event.time();
  }
  if (!doubt.empty() && response.pods().empty())
    return absl::UnavailableError("no holder is known for " + request.at() + ": " + doubt);
  if (!doubt.empty()) note("this is the last holder that is known: " + doubt);
  RETURN_IF_ERROR(print(arguments.json() ? render::json_document(response)
                                         : render::past_owners(response, request.at())));
  return response.pods().empty() ? Answer::kBad : Answer::kFine;
}

}  // namespace

Outcome whois(const Arguments& arguments) {
  if (arguments.at) return whois_at(arguments);
  v1::LookupRequest request;
  if (arguments.pid) request.set_pid(*arguments.pid);
  if (arguments.cpu) request.set_cpu(*arguments.cpu);
  if (arguments.device) request.set_device(printable(*arguments.device));
  if (arguments.pod_uid) request.set_pod_uid(printable(*arguments.pod_uid));
  if (arguments.container_id) request.set_container_id(printable(*arguments.container_id));
  if (request.has_pid() && !arguments.from.empty())
    return absl::InvalidArgumentError("a snapshot has no processes; --pid needs a live node");

  ASSIGN_OR_RETURN(const NodeAccess access, NodeAccess::open(arguments, ReadScope::kEverything));
  const auto response = access.look_up(request);
  if (absl::IsNotFound(response.status())) {
    note(message_of(response.status()));
    return Answer::kBad;
  }
  RETURN_IF_ERROR(response.status());
  RETURN_IF_ERROR(
      print(arguments.json() ? render::json_document(*response) : render::owners(*response)));
  return response->pods().empty() ? Answer::kBad : Answer::kFine;
}

}  // namespace berth::cli
