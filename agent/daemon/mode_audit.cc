#include "agent/daemon/mode_audit.h"

#include <fmt/format.h>

namespace berth {

std::optional<AuditEntry> ModeAudit::follow(const std::shared_ptr<const Config>& config,
                                            const NodeState& node) {
  const Topology& topology = *node.view->topology;
  const qrm::Section* section = config->mode == Mode::kObserve
                                    ? nullptr
                                    : config->section_for(topology, node.node_labels.get());
  // The mode is open until the Node's labels have come.
  if (config->mode != Mode::kObserve && section == nullptr && config->watches_node() &&
      !node.node_labels)
    return std::nullopt;
  const std::shared_ptr<const Config> old_config = std::exchange(config_, config);
  const Mode old_mode = std::exchange(mode_, config->mode_for(topology, node.node_labels.get()));
  if (mode_ == old_mode && (old_config || !has_ledger_)) return std::nullopt;

  std::string cause = "the Node's labels have changed";
  if (old_config != config)
    cause = old_config ? "the config was reloaded" : "the agent has started";
  if (!old_config && has_ledger_) cause += " with the ledger of an earlier run that enforced";
  if (section != nullptr && mode_ != config->mode)
    cause += fmt::format(", and the section at line {} lowers the mode", section->line);
  return AuditEntry{.type = "mode",
                    .old_value = old_config ? std::string(name_of(old_mode)) : "stopped",
                    .new_value = std::string(name_of(mode_)),
                    .cause = std::move(cause)};
}

}  // namespace berth
