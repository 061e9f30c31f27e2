#pragma once

// The kubelet's CPU, memory and device managers, decision for decision. Their faults are kept on
// purpose: docs/policies.md lists them.

#include "qrm/hints/hints.h"

namespace berth::qrm {

PolicyKind static_policy();

struct CpuOptions {
  int version = 0;  // The kubelet's minor version.
  bool full_pcpus_only = false;
  bool across_numa = false;
  bool align_by_socket = false;
  bool across_cores = false;
  bool by_uncore_cache = false;
};

class StaticCpu : public ResourcePolicy {
 public:
  explicit StaticCpu(CpuOptions options) : options_(options) {}

  MaybeRefusal propose(const HintRequest& hint_request, Admission& admission,
                       std::vector<Proposal>& proposals) const override;
  MaybeRefusal allocate(const ContainerSpec& container, const Affinities& affinities,
                        Admission& admission, Allocation& allocation) const override;
  [[nodiscard]] std::uint64_t room(const Machine& machine, const State& state, int position) const;

 private:
  [[nodiscard]] MaybeRefusal check_smt(std::uint64_t wanted, const Admission& admission) const;
  [[nodiscard]] CpuSet take(const CpuSet& available, int wanted, Admission& admission) const;

  CpuOptions options_;
};

class StaticMemory : public ResourcePolicy {
 public:
  explicit StaticMemory(int version) : version_(version) {}

  MaybeRefusal propose(const HintRequest& hint_request, Admission& admission,
                       std::vector<Proposal>& proposals) const override;
  MaybeRefusal allocate(const ContainerSpec& container, const Affinities& affinities,
                        Admission& admission, Allocation& allocation) const override;

 private:
  int version_;
};

class StaticDevices : public ResourcePolicy {
 public:
  // From 1.36, a hint has only nodes that hold a device of the resource.
  explicit StaticDevices(bool hints_only_device_nodes)
      : only_device_nodes_(hints_only_device_nodes) {}

  MaybeRefusal propose(const HintRequest& hint_request, Admission& admission,
                       std::vector<Proposal>& proposals) const override;
  MaybeRefusal allocate(const ContainerSpec& container, const Affinities& affinities,
                        Admission& admission, Allocation& allocation) const override;

 private:
  bool only_device_nodes_;
};

}  // namespace berth::qrm
