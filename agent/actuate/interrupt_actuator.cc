#include "agent/actuate/interrupt_actuator.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <google/protobuf/util/message_differencer.h>

#include "agent/actuate/interrupt_originals.h"
#include "base/os/descriptor.h"
#include "base/os/files.h"
#include "base/status.h"
#include "providers/noise/kernel_counters.h"
#include "providers/pci/interrupts.h"

namespace berth {
namespace {

CpuSet mask_in(const std::string& list) { return CpuSet::parse(list).value_or(CpuSet()); }

Finding not_steered(Severity severity, std::string instance, std::string message,
                    std::string remedy) {
  return {.severity = severity,
          .kind = "irq_not_steered",
          .instance = std::move(instance),
          .message = std::move(message),
          .remedy = std::move(remedy)};
}

}  // namespace

int write_interrupt_mask(const std::string& path, const CpuSet& cpus) {
  const std::string text = cpus.str() + '\n';
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC));
  return file.valid() && ::write(file.get(), text.data(), text.size()) >= 0 ? 0 : errno;
}

std::string InterruptActuator::mask_path(int number) const {
  return fmt::format("{}/{}/smp_affinity_list", folder_, number);
}

CpuSet InterruptActuator::original_of(int number, const CpuSet& current, const Pass& pass) {
  constexpr std::chrono::minutes kRewritesAreForgotten(5);
  auto& records = *originals_->mutable_interrupts();
  const auto record = records.find(number);
  if (record == records.end()) return current;
  // An interrupt has no name while its link is down.
  const std::string name = name_of_interrupt(root_, number);
  const bool is_same_device =
      name.empty() || record->second.name().empty() || name == record->second.name();
  if (is_same_device && (current == mask_in(record->second.written()) ||
                         current == mask_in(record->second.replaced()) ||
                         current == mask_in(record->second.fallback())))
    return mask_in(record->second.original());
  // Someone else has written it since, and that is now what to give back.
  records.erase(record);
  // irqbalance places every interrupt anew after each ban, and that is no fight.
  if (!is_same_device ||
      (!current.intersects(pass.desired.quiet) && !pass.own_cpus.contains(number)))
    return current;
  Attempt& attempt = attempts_[number];
  attempt.rewrites =
      pass.now - std::exchange(attempt.last_rewrite, pass.now) < kRewritesAreForgotten
          ? attempt.rewrites + 1
          : 1;
  return current;
}

InterruptActuator::Change InterruptActuator::plan_change(int number, const CpuSet& current,
                                                         const CpuSet& original,
                                                         const Pass& pass) const {
  Change change{.move = {.number = number, .from = current, .to = original}, .original = original};
  if (const auto own = pass.own_cpus.find(number); own != pass.own_cpus.end()) {
    change.move.to = own->second;
  } else if (original.intersects(pass.desired.quiet)) {
    const auto node = pass.desired.numa_nodes.find(
        read_number<int>(fmt::format("{}/{}/node", folder_, number)).value_or(-1));
    const CpuSet beside = node != pass.desired.numa_nodes.end() ? node->second : CpuSet();
    // A mask may name CPUs that are not online, and the kernel refuses one that has only those.
    CpuSet online;
    for (const auto& [id, cpus] : pass.desired.numa_nodes) online |= cpus;
    const CpuSet rest = (original & online) - pass.desired.quiet;
    const CpuSet& allowed = pass.destinations;
    change.move.to = {};
    for (const CpuSet& choice :
         {rest & allowed & beside, original.intersects(beside) ? allowed & beside : CpuSet(),
          rest & allowed, allowed & beside, allowed, rest}) {
      if (change.move.to.empty()) change.move.to = choice;
    }
    change.wider = allowed;
  }
  return change;
}

void InterruptActuator::examine(int number, const Pass& pass) {
  constexpr int kMostRewrites = 5;
  const CpuSet current = read_id_set<CpuSet>(mask_path(number)).value_or(CpuSet());
  if (current.empty()) return;
  Change change = plan_change(number, current, original_of(number, current, pass), pass);
  const CpuSet& wanted = change.move.to;
  if (wanted == current || change.wider == current) {
    if (current == change.original) originals_->mutable_interrupts()->erase(number);
    if (const auto attempt = attempts_.find(number); attempt != attempts_.end())
      attempt->second.obstacle = Obstacle::kNone;
    return;
  }
  Attempt& attempt = attempts_[number];
  change.move.name = name_of_interrupt(root_, number);
  if (attempt.wanted != wanted || attempt.name != change.move.name)
    attempt.obstacle = Obstacle::kNone;
  attempt.wanted = wanted;
  attempt.name = change.move.name;
  if (attempt.rewrites >= kMostRewrites && wanted != change.original)
    attempt.obstacle = Obstacle::kRewritten;
  if (wanted.empty()) attempt.obstacle = Obstacle::kNowhere;
  if (is_managed_interrupt(folder_, number)) attempt.obstacle = Obstacle::kManaged;
  // Giving back is tried for as long as it is asked for.
  if (attempt.obstacle == Obstacle::kNone || wanted == change.original)
    changes_.push_back(std::move(change));
}

void InterruptActuator::diff(const Desired& desired, bool /*is_calm*/, TimePoint now,
                             Outcomes& outcomes) {
  last_diff_ = now;
  changes_.clear();
  const std::vector<std::string> entries = list_directory(folder_);
  failure_ =
      entries.empty() ? absl::NotFoundError(folder_ + ": has no interrupts") : absl::OkStatus();
  if (!originals_ && failure_.ok()) {
    auto loaded = load_interrupt_originals(state_dir_, root_);
    failure_ = loaded.status();
    if (loaded.ok()) originals_ = *std::move(loaded);
  }
  if (!failure_.ok()) {
    outcomes.findings = findings();
    return;
  }

  Pass pass{.desired = desired.interrupts, .now = now};
  IrqbalanceBans bans{.cpus = desired.interrupts.quiet};
  for (const auto& [address, cpus] : desired.interrupts.own_cpus) {
    for (const int number : interrupts_of_device(root_, address)) {
      pass.own_cpus[number] = cpus;
      bans.interrupts.insert(number);
    }
  }
  irqbalance_failure_ = irqbalance_.prepare(bans, *originals_);
  // tuned and CRI-O keep interrupts off their CPUs through irqbalance's config and the default
  // mask.
  pass.destinations = desired.interrupts.destinations - irqbalance_.own_bans().cpus;
  pass.destinations &=
      parse_cpu_mask(read_attribute(folder_ + "/default_smp_affinity").value_or(""))
          .value_or(pass.destinations);

  std::set<int> numbers;
  for (const std::string& entry : entries) {
    if (const auto number = parse_number<int>(entry)) examine(*numbers.insert(*number).first, pass);
  }
  std::erase_if(attempts_, [&](const auto& entry) { return !numbers.contains(entry.first); });
  auto& records = *originals_->mutable_interrupts();
  for (auto record = records.begin(); record != records.end();)
    record = numbers.contains(record->first) ? std::next(record) : records.erase(record);
  for (const Change& change : changes_) outcomes.interrupts.push_back(change.move);
  outcomes.findings = findings();
}

void InterruptActuator::carry_out(const Change& change) {
  const int number = change.move.number;
  facts::InterruptOriginals::Interrupt& record = originals_->mutable_interrupts()->at(number);
  CpuSet mask = change.move.to;
  int error = write_(mask_path(number), mask);
  if (error == ENOSPC && !change.wider.empty() && change.wider != mask) {
    mask = change.wider;
    error = write_(mask_path(number), mask);
  }
  // What is in force now is all that the record still has to know.
  const CpuSet in_force = error == 0 ? mask : change.move.from;
  record.set_written(in_force.str());
  record.clear_replaced();
  record.clear_fallback();
  if (in_force == change.original) originals_->mutable_interrupts()->erase(number);

  if (error == 0 || error == ENOENT) return;
  // Kernels and interrupt chips differ in how they say that one cannot move.
  if (change.move.to != change.original &&
      (error == EPERM || error == EIO || error == EINVAL || error == ENOSPC))
    attempts_[number].obstacle = error == ENOSPC ? Obstacle::kNoVectors : Obstacle::kManaged;
  else
    failure_.Update(errno_status(mask_path(number), error));
}

void InterruptActuator::apply(TimePoint /*now*/) {
  if (!originals_ || !failure_.ok()) return;
  const auto save = [this] {
    if (saved_ && google::protobuf::util::MessageDifferencer::Equals(*saved_, *originals_))
      return absl::OkStatus();
    absl::Status status = save_interrupt_originals(state_dir_, *originals_);
    saved_ = status.ok() ? originals_ : std::nullopt;
    return status;
  };
  const std::vector<Change> changes = std::exchange(changes_, {});
  for (const Change& change : changes) {
    facts::InterruptOriginals::Interrupt& record =
        (*originals_->mutable_interrupts())[change.move.number];
    record.set_name(change.move.name);
    record.set_original(change.original.str());
    record.set_written(change.move.to.str());
    record.set_replaced(change.move.from.str());
    record.set_fallback(change.wider.str());
  }
  // Nothing is changed that a kill could leave changed for good. Giving back needs no record.
  const absl::Status recorded = save();
  if (irqbalance_failure_.ok() && (recorded.ok() || irqbalance_.is_giving_back()))
    irqbalance_failure_ = irqbalance_.tell(*originals_);
  for (const Change& change : changes) {
    if (recorded.ok() || change.move.to == change.original) carry_out(change);
  }
  failure_.Update(save());
}

void InterruptActuator::undo(const Desired& /*desired*/, TimePoint now, Outcomes& outcomes) {
  attempts_.clear();
  diff({}, false, now, outcomes);
  apply(now);
  outcomes.findings = findings();
  // Those that are still on record have not been given back.
  if (originals_)
    std::erase_if(outcomes.interrupts, [&](const InterruptMove& move) {
      return originals_->interrupts().count(move.number) > 0;
    });
}

std::vector<Finding> InterruptActuator::findings() const {
  std::map<Obstacle, std::vector<std::string>> stuck;
  for (const auto& [number, attempt] : attempts_) {
    // One that has no handler does not fire.
    if (!attempt.name.empty())
      stuck[attempt.obstacle].push_back(fmt::format("IRQ {} {}", number, attempt.name));
  }
  std::vector<Finding> found;
  const auto report = [&](Obstacle obstacle, Severity severity, const char* why,
                          const char* remedy) {
    if (stuck.contains(obstacle))
      found.push_back(not_steered(
          severity, why, fmt::format("Berth cannot move {}: {}.", name_some(stuck[obstacle]), why),
          remedy));
  };
  report(Obstacle::kManaged, Severity::kInfo, "the kernel manages their CPUs",
         "With a queue for each CPU, only a pod's own I/O lands on its CPUs. With fewer, boot with "
         "isolcpus=managed_irq,LIST.");
  report(Obstacle::kNoVectors, Severity::kWarning, "the other CPUs have no vectors left",
         "Reserve more CPUs, about one for each 200 interrupts, or give devices fewer queues.");
  report(Obstacle::kNowhere, Severity::kWarning, "no CPU is left for them",
         "Reserve CPUs for the host, and keep them in /proc/irq/default_smp_affinity.");
  report(Obstacle::kRewritten, Severity::kWarning, "something else keeps writing their masks",
         "Find the writer, such as a driver, or an irqbalance whose socket in /run/irqbalance "
         "Berth cannot see. Then restart Berth.");
  if (!irqbalance_failure_.ok())
    found.push_back(not_steered(Severity::kWarning, "irqbalance",
                                "irqbalance cannot be told, and will undo the steering: " +
                                    message_of(irqbalance_failure_) + '.',
                                "Restart irqbalance, or stop it on this node."));
  if (!failure_.ok())
    found.push_back(not_steered(
        Severity::kWarning, "failure",
        "Interrupts' masks cannot be changed or given back: " + message_of(failure_) + '.',
        "Let Berth write /proc/irq and its state_dir, as docs/noise.md says. A reboot gives back "
        "all masks."));
  return found;
}

}  // namespace berth
