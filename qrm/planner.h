#pragma once

#include "qrm/kubelet_first.h"

namespace berth::qrm {

// A smaller request that would be admitted.
struct Fit {
  std::string container;  // Empty for a cap on every container.
  Resources requests;     // Only those that are lowered.
};

// The planner's answer for one pod.
struct Verdict {
  Decision decision;
  std::vector<Fit> largest_fits;  // Of a refused pod. Each is one way out.
};

// Admits pods one after another, on a state of its own.
class Planner {
 public:
  // `totals` are what the kubelet lets all pods together request, of CPU, memory and hugepages.
  // `kubelet` is null if the engine chooses the devices itself.
  Planner(const Engine& engine, State state, Resources totals, Plugins* plugins,
          const KubeletFirst* kubelet = nullptr)
      : engine_(&engine),
        kubelet_(kubelet),
        state_(std::move(state)),
        totals_(std::move(totals)),
        plugins_(plugins) {}

  Verdict admit(const PodSpec& pod);
  [[nodiscard]] const State& state() const { return state_; }
  [[nodiscard]] const Engine& engine() const { return *engine_; }

 private:
  // The one that has every resource that a pod may request.
  [[nodiscard]] const Machine& offered() const {
    return kubelet_ != nullptr ? kubelet_->machine() : engine_->machine();
  }
  Decision decide(const PodSpec& pod, State& state) const;
  [[nodiscard]] MaybeRefusal check_totals(const PodSpec& pod) const;
  bool fits(PodSpec pod, const Fit& fit);
  // The most of one resource that would be admitted, with the others as `base` has them.
  std::optional<Quantity> largest_amount(const PodSpec& pod, Fit base, const std::string& resource);
  std::optional<Fit> largest_share(const PodSpec& pod);
  std::vector<Fit> largest_fits(const PodSpec& pod, const std::string& refused_container);

  const Engine* engine_;
  const KubeletFirst* kubelet_;
  State state_;
  Resources totals_;
  Plugins* plugins_;
  // For the current pod: the trials that hit the work limit, and the containers of all trials.
  int hard_trials_ = 0;
  std::size_t containers_tried_ = 0;
};

}  // namespace berth::qrm
