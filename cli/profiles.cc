#include <algorithm>

#include "base/os/files.h"
#include "base/status.h"
#include "cli/node_access.h"
#include "cli/terminal.h"
#include "config/profile_file.h"
#include "protos/profile_messages.h"
#include "render/json.h"
#include "render/text.h"

namespace berth::cli {

Outcome profiles(const Arguments& arguments) {
  v1::ProfilesRequest request;
  if (!arguments.path.empty()) {
    const bool piped = arguments.path == "-";
    ASSIGN_OR_RETURN(const std::string text, read_text_stream(piped ? "" : arguments.path));
    ASSIGN_OR_RETURN(const auto listed,
                     read_profile_file(piped ? "standard input" : arguments.path, text));
    for (const Profile& profile : listed) *request.add_profiles() = to_message(profile);
  }
  ASSIGN_OR_RETURN(const NodeAccess access, NodeAccess::open(arguments, ReadScope::kPods));
  ASSIGN_OR_RETURN(const v1::ProfilesResponse response, access.check_profiles(request));
  RETURN_IF_ERROR(
      print(arguments.json() ? render::json_document(response) : render::profiles(response)));
  const auto number = [&](const char* verdict) {
    return std::ranges::count(response.profiles(), verdict, &v1::ProfileVerdict::verdict);
  };
  if (number("unknown") == response.profiles_size())
    return absl::UnavailableError("no profile could be judged");
  return number("now") > 0 ? Answer::kFine : Answer::kBad;
}

}  // namespace berth::cli
