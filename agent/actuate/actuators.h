#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "agent/actuate/actuator.h"
#include "agent/actuate/container_control.h"

namespace berth {

// All the actuators, working towards the latest Desired. It has no thread and no clock.
class Actuators {
 public:
  explicit Actuators(ContainerControl& containers);

  void set_desired(std::shared_ptr<const Desired> desired, bool is_calm);
  // Nothing more is read or started until the next set_desired().
  void pause() { desired_.reset(); }

  // These two are apart so that the caller can pause in between: reading takes a while, and the
  // Allocator may have changed its mind meanwhile. The first returns nothing unless a read is due.
  std::optional<Outcomes> compare(TimePoint now);
  void apply(TimePoint now);
  // When to call them again, if no change finishes before.
  [[nodiscard]] TimePoint next_deadline() const;

 private:
  std::vector<std::unique_ptr<Actuator>> actuators_;
  std::shared_ptr<const Desired> desired_;
  bool is_new_ = false;
  bool is_calm_ = false;
};

}  // namespace berth
