#include "agent/actuate/irqbalance_steering.h"

#include "base/os/files.h"
#include "base/status.h"

namespace berth {

absl::Status IrqbalanceSteering::prepare(const IrqbalanceBans& wanted,
                                         facts::InterruptOriginals& originals) {
  wanted_ = wanted;
  const std::string found = find_irqbalance(root_);
  const std::string name = printable(base_name(found));
  // The socket is named after the PID, which in a container is the same after a restart.
  const auto file = identify(found);
  const bool has_restarted =
      file.ok() && found == socket_ &&
      (file->inode != socket_file_.inode || file->modified != socket_file_.modified);
  if (file.ok()) socket_file_ = *file;
  if (originals.has_irqbalance() && (has_restarted || originals.irqbalance().socket() != name))
    originals.clear_irqbalance();
  if (found != socket_ || has_restarted) {
    socket_.clear();
    own_ = {};
    told_ = IrqbalanceBans();
    if (originals.has_irqbalance()) {
      // It would now answer with what it has been told.
      const facts::InterruptOriginals::Irqbalance& recorded = originals.irqbalance();
      own_ = {CpuSet::parse(recorded.banned_cpus()).value_or(CpuSet()),
              {recorded.banned_interrupts().begin(), recorded.banned_interrupts().end()}};
      told_.reset();
    } else if (!found.empty()) {
      ASSIGN_OR_RETURN(own_, ask_irqbalance(found));
    }
    socket_ = found;
  }
  if (socket_.empty() || originals.has_irqbalance() || is_giving_back()) return absl::OkStatus();
  facts::InterruptOriginals::Irqbalance& record = *originals.mutable_irqbalance();
  record.set_socket(name);
  record.set_banned_cpus(own_.cpus.str());
  record.mutable_banned_interrupts()->Add(own_.interrupts.begin(), own_.interrupts.end());
  return absl::OkStatus();
}

// Each command makes irqbalance place every interrupt anew, so none is sent twice.
absl::Status IrqbalanceSteering::tell(facts::InterruptOriginals& originals) {
  if (socket_.empty()) return absl::OkStatus();
  const std::optional<IrqbalanceBans> before = told_;
  if (!before || before->cpus != wanted_.cpus) {
    RETURN_IF_ERROR(ban_cpus(socket_, wanted_.cpus.empty() ? CpuSet() : wanted_.cpus | own_.cpus));
    if (told_) told_->cpus = wanted_.cpus;
  }
  if (!before || before->interrupts != wanted_.interrupts) {
    std::set<int> all = own_.interrupts;
    all.insert(wanted_.interrupts.begin(), wanted_.interrupts.end());
    RETURN_IF_ERROR(ban_interrupts(socket_, all));
  }
  told_ = wanted_;
  if (is_giving_back()) originals.clear_irqbalance();
  return absl::OkStatus();
}

}  // namespace berth
