#include <algorithm>

#include "base/status.h"
#include "cli/answers.h"
#include "cli/node_access.h"
#include "cli/terminal.h"
#include "render/json.h"
#include "render/text.h"

namespace berth::cli {

Outcome check(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const NodeAccess access, NodeAccess::open(arguments));
  ASSIGN_OR_RETURN(const v1::Node node, access.node());
  RETURN_IF_ERROR(require_pods(node));
  RETURN_IF_ERROR(print(arguments.json()
                            ? render::json_document(node, {"findings", "unknown_checks",
                                                           "preview_findings", "silences"})
                            : render::findings(node, wants_colour())));
  const bool fails = std::ranges::any_of(
      node.findings(), [&](const v1::Finding& finding) { return fails_check(finding, arguments); });
  return fails ? Answer::kBad : Answer::kFine;
}

}  // namespace berth::cli
