#include "render/plan.h"

#include <algorithm>

#include "agent/plan/manifest/manifests.h"
#include "base/os/files.h"
#include "base/status.h"
#include "base/text.h"
#include "cli/answers.h"
#include "cli/node_access.h"
#include "cli/terminal.h"
#include "config/config_file.h"
#include "render/json.h"
#include "render/text.h"

namespace berth::cli {
namespace {

// Only what was typed goes to the agent: its own config has the rest.
absl::Status add_overrides(const Arguments& arguments, v1::PlanRequest& request) {
  ASSIGN_OR_RETURN(
      const Config typed,
      (ConfigSource{.environment = arguments.config_source().environment, .flags = arguments.flags}
           .load()));
  if (arguments.flags.contains("kubelet_version"))
    request.set_kubelet_version(typed.kubelet_version);
  request.set_node_name(printable(typed.node_name));
  for (const auto& [key, value] : typed.node_labels)
    (*request.mutable_node_labels())[printable(key)] = printable(value);
  for (const auto& [name, text] : arguments.kubelet_flags)
    (*request.mutable_kubelet_flags())[name] = printable(text);
  return absl::OkStatus();
}

// One request for each policy that is to be shown.
absl::StatusOr<std::vector<v1::PlanRequest>> one_for_each_policy(const Arguments& arguments,
                                                                 const v1::PlanRequest& common) {
  std::vector<v1::PlanRequest> requests;
  for (const std::string& path : arguments.policy_files) {
    ASSIGN_OR_RETURN(const std::string text,
                     path == "-" ? read_text_stream("") : read_text_file(path, kMostConfigBytes));
    Config config = default_config();
    RETURN_IF_ERROR(read_config_text(path, text, config));
    if (config.policies.empty())
      return absl::InvalidArgumentError(
          path + ": has no policies; leave --config out to predict the kubelet");
    requests.emplace_back(common).set_policy_file(text);
  }
  for (const std::string& name : arguments.policies) requests.emplace_back(common).set_policy(name);
  if (arguments.compare && requests.empty())
    return absl::InvalidArgumentError("--compare needs a --config or a --policy to compare with");
  const std::size_t sides = arguments.compare ? 2 : 1;
  if (requests.size() > sides)
    return absl::InvalidArgumentError("give one --config or --policy, or two with --compare");
  if (requests.size() < sides) {
    requests.insert(requests.begin(), common);
    return requests;
  }
  for (const auto& [name, text] : arguments.kubelet_flags) {
    if (name.find("-manager-") != std::string::npos)
      return absl::InvalidArgumentError(
          "--" + name + " is for predicting the kubelet; a policy takes options from its file");
  }
  return requests;
}

Outcome plan_running_containers(const Arguments& arguments) {
  v1::PlanRequest common;
  RETURN_IF_ERROR(add_overrides(arguments, common));
  ASSIGN_OR_RETURN(const std::vector<v1::PlanRequest> requests,
                   one_for_each_policy(arguments, common));
  ASSIGN_OR_RETURN(const NodeAccess access, NodeAccess::open(arguments, ReadScope::kRequests));
  ASSIGN_OR_RETURN(const v1::PlanRunningResponse plan, access.plan_running(requests.front()));
  RETURN_IF_ERROR(print(arguments.json() ? render::json_document(plan)
                                         : render::running_plan(plan, wants_colour())));
  const bool fine =
      std::ranges::count(plan.containers(), "worse", &v1::ContainerPreview::change) == 0 &&
      std::ranges::count(plan.findings(), "info", &v1::Finding::severity) == plan.findings_size();
  return fine ? Answer::kFine : Answer::kBad;
}

}  // namespace

Outcome plan(const Arguments& arguments) {
  if (arguments.running) return plan_running_containers(arguments);
  if (arguments.manifests.empty())
    return absl::InvalidArgumentError("PODS is required: give a manifest, or --running");
  ASSIGN_OR_RETURN(const Manifests manifests, read_pods(arguments));
  v1::PlanRequest common;
  common.mutable_pods()->Add(manifests.pods.begin(), manifests.pods.end());
  common.mutable_device_classes()->Add(manifests.device_classes.begin(),
                                       manifests.device_classes.end());
  RETURN_IF_ERROR(add_overrides(arguments, common));
  ASSIGN_OR_RETURN(const std::vector<v1::PlanRequest> requests,
                   one_for_each_policy(arguments, common));
  ASSIGN_OR_RETURN(const NodeAccess access, NodeAccess::open(arguments, ReadScope::kPods));
  std::vector<v1::PlanResponse> plans;
  bool all_admitted = true;
  for (const v1::PlanRequest& request : requests) {
    ASSIGN_OR_RETURN(plans.emplace_back(), access.plan(request));
    add_what_the_manifests_lack(manifests, plans.back());
    all_admitted = all_admitted && std::ranges::all_of(plans.back().pods(), &v1::PodPlan::admitted);
  }
  RETURN_IF_ERROR(print(arguments.json() ? render::plan_json(plans) : render::plan_text(plans)));
  if (!manifests.left_out.empty()) return left_out_error(manifests);
  return all_admitted ? Answer::kFine : Answer::kBad;
}

}  // namespace berth::cli
