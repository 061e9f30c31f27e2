#pragma once

#include <functional>
#include <map>

#include "agent/actuate/actuator.h"
#include "agent/actuate/irqbalance_steering.h"

namespace berth {

// Returns the errno of the write, or 0.
int write_interrupt_mask(const std::string& path, const CpuSet& cpus);

// Takes quiet CPUs out of each interrupt's mask, and gives them back. It starts from the mask that
// it finds, so what tuned or an admin has taken out stays out. Its calls block.
class InterruptActuator final : public Actuator {
 public:
  // Drivers make new interrupts at any time, and irqbalance may restart.
  static constexpr Duration kInterval = std::chrono::seconds(10);

  using WriteMask = std::function<int(const std::string& path, const CpuSet& cpus)>;

  // `folder` stands for /proc/irq.
  InterruptActuator(const HostRoot& root, std::string folder, std::string state_dir,
                    WriteMask write = write_interrupt_mask)
      : root_(root),
        folder_(std::move(folder)),
        state_dir_(std::move(state_dir)),
        write_(std::move(write)),
        irqbalance_(root) {}

  void diff(const Desired& desired, bool is_calm, TimePoint now, Outcomes& outcomes) override;
  void apply(TimePoint now) override;
  void undo(const Desired& desired, TimePoint now, Outcomes& outcomes) override;
  [[nodiscard]] TimePoint next_diff() const override { return last_diff_ + kInterval; }
  [[nodiscard]] TimePoint next_apply() const override { return TimePoint::max(); }

  // What is wrong, by the last diff() and apply().
  [[nodiscard]] std::vector<Finding> findings() const;

 private:
  enum class Obstacle : std::uint8_t { kNone, kManaged, kNoVectors, kNowhere, kRewritten };
  struct Change {
    InterruptMove move;
    CpuSet original;
    CpuSet wider;  // To try if the CPUs of the move have no vectors left.
  };
  // What is remembered of one interrupt. An obstacle holds until another mask is wanted for it.
  struct Attempt {
    std::string name;
    CpuSet wanted;
    Obstacle obstacle = Obstacle::kNone;
    int rewrites = 0;
    TimePoint last_rewrite;
  };

  // What is the same for all interrupts in one diff.
  struct Pass {
    const DesiredInterrupts& desired;
    std::map<int, CpuSet> own_cpus;  // By interrupt.
    CpuSet destinations;
    TimePoint now;
  };

  void examine(int number, const Pass& pass);
  // The mask before Berth's first write. It forgets a record that no longer holds.
  CpuSet original_of(int number, const CpuSet& current, const Pass& pass);
  [[nodiscard]] Change plan_change(int number, const CpuSet& current, const CpuSet& original,
                                   const Pass& pass) const;
  void carry_out(const Change& change);
  [[nodiscard]] std::string mask_path(int number) const;

  HostRoot root_;
  std::string folder_;
  std::string state_dir_;
  WriteMask write_;
  IrqbalanceSteering irqbalance_;

  std::optional<facts::InterruptOriginals> originals_;  // Nothing until the file has been read.
  std::optional<facts::InterruptOriginals> saved_;
  std::vector<Change> changes_;
  std::map<int, Attempt> attempts_;
  absl::Status failure_;
  absl::Status irqbalance_failure_;
  TimePoint last_diff_;
};

}  // namespace berth
