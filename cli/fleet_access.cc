#include "cli/fleet_access.h"

#include <fmt/format.h>

#include "base/status.h"
#include "cli/node_access.h"
#include "cli/terminal.h"
#include "fleet/saved_fleet.h"

namespace berth::cli {

absl::StatusOr<FleetAccess> FleetAccess::open(const Arguments& arguments) {
  FleetAccess access;
  const auto timeout = parse_duration(arguments.node_timeout);
  RETURN_IF_ERROR(with_context(timeout.status(), "--node-timeout"));
  if (*timeout <= Duration::zero() || *timeout > std::chrono::hours(1))
    return absl::InvalidArgumentError("--node-timeout: must be above 0, and 1h at most");
  access.from_ = arguments.from;
  access.query_ = {.selector = arguments.selector,
                   .agent_namespace = arguments.namespace_name,
                   .node_timeout = *timeout};
  ASSIGN_OR_RETURN(access.config_, config_for_other_nodes(arguments));
  if (!arguments.from.empty()) return access;
  std::vector<std::string> flags;
  if (!arguments.context.empty()) flags.push_back("--context=" + arguments.context);
  if (!arguments.kubeconfig.empty()) flags.push_back("--kubeconfig=" + arguments.kubeconfig);
  ASSIGN_OR_RETURN(access.api_, fleet::KubectlProxy::start(std::move(flags)));
  return access;
}

absl::Status FleetAccess::select(const std::string& node_name) {
  query_.node_name = node_name;
  ASSIGN_OR_RETURN(nodes_, api_ ? fleet::cluster_nodes(*api_, query_)
                                : fleet::saved_nodes(from_, query_.selector));
  if (!nodes_.empty()) return absl::OkStatus();
  return absl::NotFoundError(query_.selector.empty()
                                 ? "there is no such node"
                                 : "no node matches -l " + excerpt(query_.selector));
}

fleet::Unreachable FleetAccess::for_each_snapshot(const fleet::Visit& visit) const {
  // Enough that a few slow nodes hold up no others, and few for an API server.
  constexpr std::size_t kRequestsAtOnce = 32;
  const std::size_t at_once =
      api_ ? kRequestsAtOnce : std::max(std::thread::hardware_concurrency(), 1U);
  const auto on_progress = [&](std::size_t done) {
    show_progress(done < size() ? fmt::format("{} of {} nodes", done, size()) : "");
  };
  on_progress(0);
  return fleet::for_each_node(nodes_, at_once, visit, on_progress);
}

fleet::Unreachable FleetAccess::for_each_node(const VisitSaved& visit) const {
  return for_each_snapshot(
      [&](const std::string& node, const SnapshotFiles& files) -> absl::Status {
        ASSIGN_OR_RETURN(const SavedNode saved, load_saved_node(files, config_));
        for (const std::string& problem : saved.problems)
          note(fmt::format("{}: taken as unknown: {}", node, problem));
        return visit(node, saved);
      });
}

}  // namespace berth::cli
