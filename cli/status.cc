#include "base/status.h"

#include "cli/node_access.h"
#include "cli/terminal.h"
#include "render/html.h"
#include "render/json.h"
#include "render/text.h"

namespace berth::cli {

Outcome status(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const NodeAccess access, NodeAccess::open(arguments));
  ASSIGN_OR_RETURN(const v1::Node node, access.node());
  // Printed even without the kubelet: the sources' errors are what one needs then.
  if (arguments.output == "html") {
    RETURN_IF_ERROR(
        print(render::node_map(node, std::chrono::system_clock::now(), render::MapKind::kSaved)));
  } else {
    RETURN_IF_ERROR(print(arguments.json() ? render::json_document(node)
                                           : render::status(node, wants_colour())));
  }
  RETURN_IF_ERROR(require_pods(node));
  return Answer::kFine;
}

}  // namespace berth::cli
