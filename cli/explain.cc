#include "base/status.h"
#include "base/text.h"
#include "cli/answers.h"
#include "cli/node_access.h"
#include "cli/terminal.h"
#include "render/json.h"
#include "render/text.h"

namespace berth::cli {

Outcome explain(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const v1::PodSelection wanted, parse_pod_name(arguments.path));
  ASSIGN_OR_RETURN(const NodeAccess access, NodeAccess::open(arguments));
  ASSIGN_OR_RETURN(const v1::Node node, access.node());
  RETURN_IF_ERROR(require_pods(node));
  const std::optional<v1::Explanation> explanation = explain_named_pod(node, wanted);
  if (!explanation) {
    note("there is no pod " + excerpt(arguments.path) +
         " on the node; for one that was refused, try berth history --pod, or berth plan");
    return Answer::kBad;
  }
  RETURN_IF_ERROR(print(arguments.json() ? render::json_document(*explanation)
                                         : render::explanation(*explanation, wants_colour())));
  return Answer::kFine;
}

}  // namespace berth::cli
