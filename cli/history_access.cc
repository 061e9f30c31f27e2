#include "cli/history_access.h"

#include "agent/history/history_file.h"
#include "base/status.h"
#include "cli/node_access.h"
#include "cli/terminal.h"
#include "protos/methods.h"

namespace berth::cli {

absl::StatusOr<std::string> typed_time(std::string_view flag, const std::string& text) {
  if (text.empty()) return text;
  const auto time = parse_past_time(text, std::chrono::system_clock::now(), absl::LocalTimeZone());
  RETURN_IF_ERROR(with_context(time.status(), flag));
  return format_exact_time(*time);
}

absl::StatusOr<v1::History> read_history(const Arguments& arguments,
                                         const v1::GetHistoryRequest& request) {
  ASSIGN_OR_RETURN(const Config config, arguments.config_source().load());
  ASSIGN_OR_RETURN(const history::Filter filter, history::Filter::of(request));
  const auto agent = rpc::Client::connect(config.socket_path(), {});
  if (agent.ok()) {
    ASSIGN_OR_RETURN(v1::History answer,
                     (*agent)->ask(methods::node_service::kGetHistory, request, kAgentTimeout));
    if (!answer.has_complete_since() && request.ByteSizeLong() > 0)
      return absl::UnavailableError(
          "the agent is of a version that cannot search its history; upgrade it");
    if (!answer.warning().empty())
      note("the latest events are only in the agent's memory: " + answer.warning());
    return answer;
  }
  // A socket that was named is that of some agent whose state_dir is not known.
  if (arguments.flags.contains("socket") && !arguments.flags.contains("state_dir"))
    return with_context(agent.status(), "cannot reach the agent");
  auto file = history::HistoryFile::open(config.state_dir, sqlite::Database::Access::kRead);
  RETURN_IF_ERROR(with_context(file.status(), "cannot reach the agent, nor read its history"));
  note("no agent answers at " + config.socket_path() + "; reading " +
       history::history_path(config.state_dir));
  ASSIGN_OR_RETURN(v1::History found, file->find(filter));
  if (filter.at) {
    RETURN_IF_ERROR(file->add_open_gap(*filter.at, found));
  }
  return found;
}

}  // namespace berth::cli
