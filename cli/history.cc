#include "base/status.h"
#include "cli/node_access.h"
#include "cli/terminal.h"
#include "protos/methods.h"
#include "render/json.h"
#include "render/text.h"

namespace berth::cli {

Outcome history(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const auto agent, connect_to_agent(arguments));
  ASSIGN_OR_RETURN(const auto events, agent->ask(methods::node_service::kGetHistory,
                                                 v1::GetHistoryRequest(), kAgentTimeout));
  RETURN_IF_ERROR(
      print(arguments.json() ? render::json_document(events) : render::history(events)));
  return Answer::kFine;
}

}  // namespace berth::cli
