#pragma once

#include <deque>

#include "qrm/kubelet_first.h"
#include "qrm/node_allocatable.h"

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
  bool kubelet_admits = false;    // It may, even if Berth's policy refuses the pod.
};

// Admits pods one after another, on a state of its own.
class Planner {
 public:
  // `kubelet` is null if the engine chooses the devices itself.
  Planner(const Engine& engine, State state, NodeAllocatable allocatable, Plugins* plugins,
          const KubeletFirst* kubelet = nullptr)
      : engine_(&engine),
        kubelet_(kubelet),
        state_(std::move(state)),
        allocatable_(std::move(allocatable)),
        plugins_(plugins) {}

  // `mismatch` is why the node does not suit the pod, whatever is free: a taint, for example.
  Verdict admit(const PodSpec& pod, const MaybeRefusal& mismatch = std::nullopt);
  // What admit() would decide. It changes nothing.
  [[nodiscard]] Decision preview(const PodSpec& pod) const {
    State scratch = state_;
    return decide(pod, std::nullopt, scratch);
  }
  // Whether a replica of the pod has been refused, with nothing changed since.
  [[nodiscard]] bool has_refused(const PodSpec& pod, const MaybeRefusal& mismatch) const {
    return find_refusal(pod, mismatch) != nullptr;
  }
  [[nodiscard]] const NodeAllocatable& allocatable() const { return allocatable_; }
  [[nodiscard]] const State& state() const { return state_; }
  [[nodiscard]] const Engine& engine() const { return *engine_; }
  // The one that has every resource that a pod may request.
  [[nodiscard]] const Machine& offered() const {
    return kubelet_ != nullptr ? kubelet_->machine() : engine_->machine();
  }

 private:
  struct RefusedPod {
    PodSpec pod;
    MaybeRefusal mismatch;
    Verdict verdict;
  };

  [[nodiscard]] const Verdict* find_refusal(const PodSpec& pod, const MaybeRefusal& mismatch) const;
  Decision decide(const PodSpec& pod, const MaybeRefusal& mismatch, State& state) const;
  bool fits(PodSpec pod, const Fit& fit);
  // The most of one resource that would be admitted, with the others as `base` has them.
  std::optional<Quantity> largest_amount(const PodSpec& pod, Fit base, const std::string& resource);
  std::optional<Fit> largest_share(const PodSpec& pod);
  std::vector<Fit> largest_fits(const PodSpec& pod, const std::string& refused_container);

  const Engine* engine_;
  const KubeletFirst* kubelet_;
  State state_;
  NodeAllocatable allocatable_;
  Plugins* plugins_;
  std::deque<RefusedPod> refused_;  // The latest, since the state last changed.
  // For the current pod: the trials that hit the work limit, and the containers of all trials.
  int hard_trials_ = 0;
  std::size_t containers_tried_ = 0;
};

}  // namespace berth::qrm
