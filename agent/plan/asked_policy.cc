#include "agent/plan/asked_policy.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/status.h"
#include "base/text.h"
#include "config/config_file.h"

namespace berth {

absl::StatusOr<qrm::Section> fitting_section(const NodeState& node, const v1::PlanRequest& request,
                                             Config config) {
  if (!request.node_name().empty()) config.node_name = request.node_name();
  const Labels no_labels;
  const Labels* labels_from_api = node.node_labels.get();
  if (!request.node_labels().empty()) {
    config.node_labels = {request.node_labels().begin(), request.node_labels().end()};
    labels_from_api = &no_labels;
  }
  const Topology& topology = *node.view->topology;
  const qrm::Section* section = config.section_for(topology, labels_from_api);
  if (section != nullptr && !section->policy.empty()) return *section;
  const std::string name = excerpt(config.name_of_node(topology));
  return absl::InvalidArgumentError(
      (section == nullptr ? fmt::format("no section of the policy file fits node '{}'", name)
                          : fmt::format("node '{}' has the section at line {}, which has no policy",
                                        name, section->line)) +
      "; see --node-name and --node-labels");
}

absl::StatusOr<AskedPolicy> asked_policy(const NodeState& node, const v1::PlanRequest& request,
                                         Config config) {
  AskedPolicy asked;
  if (!request.policy_file().empty() && !request.policy().empty())
    return absl::InvalidArgumentError("give a policy or a policy file, not both");
  if (!request.policy_file().empty()) {
    if (request.policy_file().size() > kMostConfigBytes)
      return absl::InvalidArgumentError("the policy file is larger than 1Mi");
    config.policies.clear();
    RETURN_IF_ERROR(read_config_text("policy_file", request.policy_file(), config));
    ASSIGN_OR_RETURN(asked.section, fitting_section(node, request, config));
  } else if (!request.policy().empty()) {
    if (qrm::find_policy(request.policy()) == nullptr)
      return absl::InvalidArgumentError(
          fmt::format("there is no policy '{}'", excerpt(request.policy())));
    asked.section = {.policy = request.policy()};
  }

  asked.cpu_resource = config.cpu_resource;
  // A snapshot has no config, but shows the tokens.
  const std::vector<DeviceRef>& offered = node.view->allocatable_devices;
  if (const auto token = std::ranges::find_if(offered, is_cpu_token);
      asked.cpu_resource.empty() && token != offered.end())
    asked.cpu_resource = token->resource;
  return asked;
}

std::string title_of(const qrm::Section& section) {
  return section.policy +
         (section.line > 0 ? fmt::format(" (the section at line {})", section.line) : "");
}

}  // namespace berth
