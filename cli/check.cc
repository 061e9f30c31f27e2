#include <algorithm>

#include "base/status.h"
#include "cli/node_access.h"
#include "cli/terminal.h"
#include "render/json.h"
#include "render/text.h"

namespace berth::cli {

Outcome check(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const NodeAccess access, NodeAccess::open(arguments));
  ASSIGN_OR_RETURN(const v1::Node node, access.node());
  RETURN_IF_ERROR(require_pods(node));
  RETURN_IF_ERROR(
      print(arguments.json()
                ? render::json_document(node, {"findings", "unknown_checks", "preview_findings"})
                : render::findings(node, wants_colour())));
  const bool fine = std::ranges::all_of(node.findings(), [](const v1::Finding& finding) {
    return finding.severity() == name_of(Severity::kInfo);
  });
  return fine ? Answer::kFine : Answer::kBad;
}

}  // namespace berth::cli
