#pragma once

#include <functional>
#include <memory>
#include <stop_token>

#include "agent/actuate/state_dir.h"
#include "agent/daemon/actuator_thread.h"
#include "agent/daemon/node_inspector.h"
#include "agent/plugins/external/policy_caller.h"
#include "agent/plugins/nri/nri_plugin.h"
#include "agent/reconcile/reconciler.h"
#include "config/config.h"

namespace berth {

// What the Allocator needs of the rest of the agent. No function may block.
struct AllocatorLinks {
  std::function<void(Source)> request_read = [](Source) {};
  std::function<void(Observation)> deliver = [](const Observation&) {};
  std::function<void(AuditEntry)> audit = [](const AuditEntry&) {};
  std::function<void(allocate::OfferCpuTokens)> offer_cpu_tokens = [](const auto&) {};
  PluginHost* plugins = nullptr;  // Null without plugin_dir.
};

// Carries out the Allocator's effects, and posts their results as events. Whatever may block has a
// thread of its own, so a hung disk, runtime or policy holds up nothing else.
class EffectRunner {
 public:
  // It keeps the config's host root and state_dir.
  EffectRunner(const Config& config, AllocatorLinks links, const allocate::PostEvent& post);
  EffectRunner(const EffectRunner&) = delete;
  EffectRunner& operator=(const EffectRunner&) = delete;
  // Waits for the ledger to be written.
  ~EffectRunner() { stop_.request_stop(); }

  // Does not block.
  void run(allocate::Effect effect, const std::shared_ptr<const Config>& config);
  // Disconnects, once a CreateContainer that is under way has its answer.
  void stop_nri() { nri_.stop(); }

 private:
  static void perform(const allocate::Reply& reply) { reply.send(); }
  void perform(const allocate::ReadSource& read) const { links_.request_read(read.source); }
  void perform(allocate::InspectNode& request);
  void perform(allocate::DescribeContainers& request);
  void perform(const allocate::SyncStateDir& request);
  void perform(const allocate::SaveLedger& request);
  void perform(allocate::AskPolicy& question) { policies_.ask(std::move(question)); }
  void perform(const allocate::RemovePodFromPolicy& pod) { policies_.remove_pod(pod); }
  void perform(allocate::Actuate& order) { actuators_.actuate(std::move(order)); }
  void perform(const allocate::PauseActuators& /*pause*/) { actuators_.pause(); }
  void perform(const allocate::FindStopSigns& request);
  void perform(const allocate::ConnectNri& request) { nri_.connect(request.socket); }
  void perform(const allocate::DisconnectNri& /*request*/) { nri_.disconnect(); }
  void perform(const allocate::PublishPlacements& placements) const;
  void perform(allocate::OfferCpuTokens& offer) const { links_.offer_cpu_tokens(std::move(offer)); }
  void perform(allocate::Audit& audit) const { links_.audit(std::move(audit.entry)); }

  // Posts what `work` returns. If that throws, the Allocator gets `failure` with the error as its
  // `status`, and so never waits for an answer that does not come.
  template <typename Result, typename Work>
  void answer_on(Worker& worker, Result failure, Work work);
  allocate::StateDirSynced sync_state_dir(const allocate::SyncStateDir& request,
                                          const Config& config);

  HostRoot root_;
  AllocatorLinks links_;
  allocate::PostEvent post_;
  std::shared_ptr<const Config> config_;
  std::stop_source stop_;

  // Each is used on the worker that follows it, and on no other thread.
  StateDir state_dir_;
  KubeletPathFinder kubelet_paths_{root_};
  Worker state_dir_worker_{"berth-state"};
  NodeInspector inspector_;
  Worker inspector_worker_{"berth-inspect"};
  RuntimeDetails runtime_{stop_.get_token()};
  Worker runtime_worker_{"berth-describe"};

  Worker stop_signs_worker_{"berth-stops"};
  PolicyCaller policies_;
  ActuatorThread actuators_;
  NriPlugin nri_;
};

}  // namespace berth
