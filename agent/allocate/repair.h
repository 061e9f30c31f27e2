#pragma once

#include <map>
#include <optional>

#include "agent/allocate/context.h"

namespace berth::allocate {

// Beside a kubelet that pins, asks that a drifted container gets back what the kubelet gave it. It
// acts only on drift that has become a finding.
class Repair {
 public:
  // Adds the containers that have drifted, now or earlier in their lives.
  void add_desired(Context& context, Desired& desired);
  // Tells whether it has learnt something.
  bool take(const Context& context, const ContainersDescribed& described);
  [[nodiscard]] const std::vector<Finding>& findings() const { return findings_; }

 private:
  // By container id: whether it may have a GPU hook. Nothing until the runtime has said.
  std::map<std::string, std::optional<bool>> has_gpu_hook_;
  Ticket describing_ = 0;
  std::vector<Finding> findings_;
};

}  // namespace berth::allocate
