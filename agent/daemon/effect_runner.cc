#include "agent/daemon/effect_runner.h"

#include "base/os/threads.h"
#include "providers/runtime/stop_signs.h"

namespace berth {

EffectRunner::EffectRunner(const Config& config, AllocatorLinks links,
                           const allocate::PostEvent& post)
    : root_(config.host_root),
      links_(std::move(links)),
      post_(post),
      state_dir_(config.state_dir),
      inspector_(root_),
      policies_(links_.plugins, post),
      actuators_(root_, post),
      nri_(post) {}

void EffectRunner::run(allocate::Effect effect, const std::shared_ptr<const Config>& config) {
  config_ = config;
  std::visit([this](auto& one) { this->perform(one); }, effect);
}

template <typename Result, typename Work>
void EffectRunner::answer_on(Worker& worker, Result failure, Work work) {
  const auto post_if_failed = [this, failure = std::move(failure)](const absl::Status& status) {
    if (status.ok()) return;
    Result result = failure;
    result.status = status;
    post_(std::move(result));
  };
  auto job = [this, post_if_failed, work = std::move(work)] {
    post_if_failed(catch_exceptions("enforcement", [&] { post_(work()); }));
  };
  // Starting the worker's thread can fail too, as under a limit on processes.
  post_if_failed(catch_exceptions("starting a thread", [&] { worker.submit(std::move(job)); }));
}

void EffectRunner::perform(allocate::InspectNode& request) {
  using allocate::NodeInspected;
  const NodeInspected failure{.ticket = request.ticket};
  answer_on(inspector_worker_, failure, [this, config = config_, request = std::move(request)] {
    return inspector_.inspect(request, config->kubelet_socket);
  });
}

void EffectRunner::perform(allocate::DescribeContainers& request) {
  using allocate::ContainersDescribed;
  const ContainersDescribed failure{.ticket = request.ticket};
  answer_on(runtime_worker_, failure, [this, request = std::move(request)] {
    return describe_containers(runtime_, request);
  });
}

void EffectRunner::perform(const allocate::FindStopSigns& request) {
  using allocate::StopSignsFound;
  answer_on(stop_signs_worker_, StopSignsFound{.ticket = request.ticket}, [this, request] {
    const auto socket = find_nri_socket(root_, request.nri_socket);
    StopSignsFound found{.ticket = request.ticket, .status = socket.status()};
    if (!socket.ok()) return found;
    found.nri_socket = *socket;
    if (request.listing->runtime.is_cri_o())
      found.locked = find_locked_containers(*request.listing, stop_.get_token());
    found.signalled = find_signalled_containers(root_, *request.listing);
    return found;
  });
}

void EffectRunner::perform(const allocate::SyncStateDir& request) {
  using allocate::StateDirSynced;
  answer_on(state_dir_worker_, StateDirSynced{.ticket = request.ticket},
            [this, config = config_, request] { return sync_state_dir(request, *config); });
}

allocate::StateDirSynced EffectRunner::sync_state_dir(const allocate::SyncStateDir& request,
                                                      const Config& config) {
  using Load = allocate::SyncStateDir::Load;
  using Lock = allocate::SyncStateDir::Lock;
  allocate::StateDirSynced result{.ticket = request.ticket};
  if (request.lock == Lock::kHold)
    result.lock = state_dir_.lock(kubelet_paths_.likely_kubelet_socket(config.kubelet_socket));
  if (request.lock == Lock::kGiveUp) state_dir_.unlock();
  if (request.mark_released) result.marking = state_dir_.mark_released();
  if (request.unmark_released) {
    result.was_released = state_dir_.is_released();
    result.marking = state_dir_.unmark_released();
  }
  if (request.forget_released_pods) {
    const absl::StatusOr<bool> had_some = state_dir_.forget_released_pods();
    result.was_released = result.was_released || had_some.value_or(false);
    result.marking.Update(had_some.status());
  }
  result.is_released = state_dir_.is_released();
  result.has_ledger = state_dir_.has_ledger();
  if (!result.lock.ok()) return result;
  if (request.load == Load::kLedger) result.ledger = state_dir_.load_ledger();
  if (request.load == Load::kLedgerOrStartAnew && !result.is_released)
    result.ledger = state_dir_.load_ledger_or_start_anew();
  return result;
}

void EffectRunner::perform(const allocate::SaveLedger& request) {
  using allocate::LedgerSaved;
  answer_on(state_dir_worker_, LedgerSaved{.ticket = request.ticket}, [this, request] {
    return LedgerSaved{.ticket = request.ticket,
                       .status = state_dir_.save_ledger(request.ledger.get())};
  });
}

void EffectRunner::perform(const allocate::PublishPlacements& placements) const {
  links_.deliver({.source = Source::kPlacement,
                  .began = Clock::now(),
                  .readings = {.placement = placements.reading},
                  .status = placements.status,
                  .valid_for = (2 * config_->kernel_interval) + std::chrono::minutes(2)});
}

}  // namespace berth
