#include "base/status.h"
#include "cli/node_access.h"
#include "cli/terminal.h"
#include "render/json.h"
#include "render/text.h"

namespace berth::cli {

Outcome topology(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const NodeAccess access, NodeAccess::open(arguments, ReadScope::kTopology));
  ASSIGN_OR_RETURN(const v1::Node node, access.node());
  RETURN_IF_ERROR(print(arguments.json() ? render::json_document(node.topology())
                                         : render::topology(node.topology())));
  return Answer::kFine;
}

}  // namespace berth::cli
