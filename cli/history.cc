#include <fmt/format.h>

#include "base/status.h"
#include "base/text.h"
#include "cli/history_access.h"
#include "cli/node_access.h"
#include "cli/terminal.h"
#include "render/json.h"
#include "render/text.h"

namespace berth::cli {

Outcome history(const Arguments& arguments) {
  v1::GetHistoryRequest request;
  ASSIGN_OR_RETURN(*request.mutable_since(), typed_time("--since", arguments.since));
  ASSIGN_OR_RETURN(*request.mutable_until(), typed_time("--until", arguments.until));
  if (!arguments.path.empty()) {
    ASSIGN_OR_RETURN(*request.mutable_pod(), parse_pod_name(arguments.path));
  }
  if (arguments.cpu) request.set_cpu(*arguments.cpu);
  if (arguments.device) request.set_device(printable(*arguments.device));
  ASSIGN_OR_RETURN(const v1::History found, read_history(arguments, request));
  RETURN_IF_ERROR(print(arguments.json() ? render::json_document(found) : render::history(found)));
  if (found.older_events() > 0)
    note(fmt::format("left out {}; see them with --until {}",
                     count_of(found.older_events(), "older event"), found.events(0).time()));
  for (const v1::Event& gap : found.gaps())
    note("nothing was recorded from " + gap.gap_since() + " to " + gap.time());
  // Both are in one format, so they compare as text.
  if (!request.since().empty() && request.since() < found.complete_since())
    note("the history is complete only since " + found.complete_since());
  return Answer::kFine;
}

}  // namespace berth::cli
