#include "base/status.h"
#include "base/text.h"
#include "cli/node_access.h"
#include "cli/terminal.h"
#include "render/json.h"
#include "render/text.h"

namespace berth::cli {

Outcome whois(const Arguments& arguments) {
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
