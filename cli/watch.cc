#include "base/status.h"
#include "cli/node_access.h"
#include "cli/terminal.h"
#include "protos/methods.h"
#include "render/json.h"
#include "render/text.h"

namespace berth::cli {

Outcome watch(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const auto agent, connect_to_agent(arguments));
  render::WatchLog log;
  absl::Status trouble;
  const absl::Status ended =
      agent->stream(methods::node_service::kWatch.path, "", [&](const std::string& bytes) {
        v1::WatchResponse response;
        if (response.ParseFromString(bytes)) {
          trouble = print(arguments.json() ? render::json_line(response) : log.lines(response));
        } else {
          trouble = absl::DataLossError("the agent's message is malformed");
        }
        return trouble.ok();
      });
  RETURN_IF_ERROR(trouble);
  return absl::UnavailableError("the agent ended the watch: " + message_of(ended));
}

}  // namespace berth::cli
