#include <algorithm>

#include "agent/daemon/noise_targets.h"
#include "agent/daemon/read_once.h"
#include "agent/serve/view_store.h"
#include "base/status.h"
#include "cli/node_access.h"
#include "cli/terminal.h"
#include "protos/noise_messages.h"
#include "providers/noise/noise_meter.h"
#include "render/json.h"
#include "render/text.h"

namespace berth::cli {
namespace {

// `prefix` is "namespace/pod/", or empty for all.
absl::StatusOr<v1::Noise> measure_noise(const Arguments& arguments, const std::string& prefix) {
  // Whoever asks wants the cause even of a loss that is too small for a finding.
  constexpr double kLeastLostShare = 0.001;
  const auto length = parse_duration(arguments.length.value_or("5s"));
  RETURN_IF_ERROR(with_context(length.status(), "--for"));
  if (*length < std::chrono::milliseconds(100) || *length > std::chrono::hours(1))
    return absl::InvalidArgumentError("--for: must be from 100ms to 1h");
  ASSIGN_OR_RETURN(Config config, arguments.config_source().load());
  config.noise_interval = {};
  config.nvml = config.watch_api = false;
  ASSIGN_OR_RETURN(const NodeState node,
                   read_once(config, ReadScope::kEverything, agent_enforces(arguments)));
  if (!node.view->kubelet.known) return absl::UnavailableError(kubelet_error(node));
  NoiseQuestion question =
      noise_question(*node.view, std::min(kLeastLostShare, config.noise_share));
  std::erase_if(question.targets,
                [&](const NoiseTarget& target) { return !target.name.starts_with(prefix); });
  if (question.targets.empty()) return v1::Noise();
  keep_thread_off_exclusive_cpus(*node.view);
  return to_message(NoiseMeter(HostRoot(config.host_root)).measure_for(question, *length));
}

// The last interval of a snapshot, or of the agent that --socket names.
absl::StatusOr<v1::Noise> recorded_noise(const Arguments& arguments) {
  if (arguments.length)
    note("--for has no effect with --socket or --from, which give the last measurement there");
  ASSIGN_OR_RETURN(const NodeAccess access, NodeAccess::open(arguments));
  ASSIGN_OR_RETURN(const v1::Node node, access.node());
  RETURN_IF_ERROR(require_pods(node));
  if (!node.has_noise())
    return absl::UnavailableError(
        "no noise has been measured there: it is of an earlier version, or noise_interval is 0s");
  return node.noise();
}

}  // namespace

Outcome noise(const Arguments& arguments) {
  v1::PodSelection pod;
  if (!arguments.path.empty()) {
    ASSIGN_OR_RETURN(pod, parse_pod_name(arguments.path));
  }
  const bool is_recorded = !arguments.from.empty() || (arguments.flags.contains("socket") &&
                                                       !arguments.flags.contains("host_root"));
  ASSIGN_OR_RETURN(
      v1::Noise found,
      is_recorded ? recorded_noise(arguments)
                  : measure_noise(arguments, arguments.path.empty() ? "" : arguments.path + '/'));
  auto& containers = *found.mutable_containers();
  const auto is_other = [&](const v1::ContainerNoise& one) {
    return !pod.pod().empty() && (one.pod() != pod.pod() || one.namespace_() != pod.namespace_());
  };
  containers.erase(std::remove_if(containers.begin(), containers.end(), is_other),
                   containers.end());
  if (!pod.pod().empty() && containers.empty()) {
    note("no pod " + excerpt(arguments.path) +
         " runs here with exclusive CPUs; berth explain says why a pod has none");
    return Answer::kBad;
  }
  RETURN_IF_ERROR(print(arguments.json() ? render::json_document(found) : render::noise(found)));
  return Answer::kFine;
}

}  // namespace berth::cli
