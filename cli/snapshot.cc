#include "providers/snapshot/snapshot.h"

#include <fmt/format.h>
#include <unistd.h>

#include "agent/daemon/read_once.h"
#include "agent/daemon/sources.h"
#include "agent/serve/view_store.h"
#include "base/status.h"
#include "base/text.h"
#include "cli/node_access.h"
#include "cli/terminal.h"
#include "providers/hardware/hardware.h"

namespace berth::cli {

Outcome snapshot(const Arguments& arguments) {
  const bool piped = arguments.path == "-";
  if (piped && ::isatty(STDOUT_FILENO) == 1)
    return absl::InvalidArgumentError(
        "an archive is no use on a terminal; add > node.tar.gz, and leave out kubectl exec's -t");
  ASSIGN_OR_RETURN(const Config config, arguments.config_source().load());
  ASSIGN_OR_RETURN(const std::string xml,
                   export_topology({.host_root = config.host_root, .xml_file = config.topology}));
  ASSIGN_OR_RETURN(const NodeState node_state,
                   read_once(config, ReadScope::kRequests, agent_enforces(arguments)));
  for (const SourceState& source : node_state.sources) {
    if (source.up) continue;
    if (source.source == Source::kKubelet) return absl::UnavailableError(kubelet_error(node_state));
    note(fmt::format("left out {}: {}", name_of(source.source), source.error));
  }
  const FilesByName files = print_snapshot(snapshot_files(), node_state.readings, xml);
  if (piped) {
    ASSIGN_OR_RETURN(const std::string archive, pack_archive(files));
    RETURN_IF_ERROR(print(archive));
    return Answer::kFine;
  }
  RETURN_IF_ERROR(write_snapshot_folder(arguments.path, files));
  RETURN_IF_ERROR(print(fmt::format("Wrote {} to {}. Read it with: berth status --from {}\n",
                                    count_of(node_state.readings.kubelet->pods.size(), "pod"),
                                    arguments.path, arguments.path)));
  return Answer::kFine;
}

}  // namespace berth::cli
