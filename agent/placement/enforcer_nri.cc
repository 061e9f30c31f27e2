// The Enforcer's thread that answers NRI.

#include <algorithm>

#include "agent/placement/enforcer.h"
#include "base/os/log.h"
#include "base/status.h"
#include "providers/hardware/available_memory.h"

namespace berth {

void Enforcer::run_nri() {
  using namespace std::chrono_literals;
  std::string last_failure;
  for (Duration pause = 0s; !stopping_;) {
    std::unique_lock lock(inputs_mutex_);
    inputs_changed_.wait_for(lock, pause, [&] { return stopping_.load(); });
    inputs_changed_.wait(lock, [&] { return stopping_ || !nri_socket_.empty(); });
    const std::string socket = nri_socket_;
    const Endpoint runtime = nri_runtime_;
    lock.unlock();
    if (stopping_) return;
    // It has restarted, perhaps as another version, which a round has yet to ask.
    if (identify(runtime.path).value_or(FileIdentity()) != runtime.identity) {
      links_.request_read(Source::kRuntime);
      pause = 100ms;
      continue;
    }

    nri_missed_one_ = false;
    absl::Status ended;
    try {
      ended = serve_nri(socket, *this, [&] {
        const std::lock_guard held(inputs_mutex_);
        return stopping_ || nri_missed_one_ || nri_socket_ != socket;
      });
    } catch (const std::exception& error) {
      ended = absl::InternalError(error.what());
    }
    lock.lock();
    const bool had_connected = std::exchange(nri_since_, std::nullopt).has_value();
    lock.unlock();
    pause = had_connected ? 50ms : std::clamp<Duration>(2 * pause, 50ms, 1s);
    if (had_connected) last_failure.clear();
    if (!absl::IsCancelled(ended) &&
        std::exchange(last_failure, message_of(ended)) != message_of(ended))
      log::warning("NRI is not connected, so containers are pinned only after they start: " +
                   last_failure);
    waiter_.wake();
  }
}

// The rounds adopt them. Only those that a new container must not be placed over cannot wait.
void Enforcer::synchronise(const std::vector<RuntimeSpec>& containers) {
  const Inputs in = inputs();
  const bool manages_memory = gate_.check(*in.config).manages_memory;
  for (const RuntimeSpec& container : containers) {
    const Turn turn(*this);
    if (!placer_ || placer_->knows(container.ref.id)) continue;
    if (const auto arrival = arrive(container, in, Clock::now(), manages_memory);
        arrival && !placer_->recognise(*arrival, Clock::now()))
      links_.request_read(Source::kRuntime);
  }
  pods_started_.clear();
}

void Enforcer::connected() {
  log::info("NRI is connected");
  const std::lock_guard lock(inputs_mutex_);
  nri_since_ = std::chrono::system_clock::now();
  waiter_.wake();
}

// By the time that its containers come, the kubelet has said which devices they have.
void Enforcer::pod_started(const std::string& uid) {
  const TimePoint now = Clock::now();
  std::erase_if(pods_started_,
                [&](const auto& pod) { return now - pod.second > std::chrono::minutes(10); });
  pods_started_[uid] = now;
  links_.request_read(Source::kKubelet);
}

absl::StatusOr<Adjustment> Enforcer::create(const RuntimeSpec& container) {
  const TimePoint began = Clock::now();
  if (!pods_started_.contains(container.ref.pod.uid)) pod_started(container.ref.pod.uid);
  const TimePoint admitted = pods_started_.at(container.ref.pod.uid);
  std::unique_lock lock(inputs_mutex_);
  inputs_changed_.wait_until(lock, began + kLongestWait, [&] {
    return stopping_ || inputs_.read_at(Source::kKubelet) >= admitted;
  });
  const Inputs in = inputs_;
  lock.unlock();
  const TimePoint informed = Clock::now();

  const KubeletGate::Verdict verdict = gate_.check(*in.config);
  const auto arrival = arrive(container, in, admitted, verdict.manages_memory);
  if (!arrival || !verdict.manages_cpus() || in.config->mode != Mode::kEnforce) return Adjustment();
  Placer::Moment moment{.available = read_available_memory(root_, *in.node.view->topology),
                        .usage = in.node.readings.usage};
  absl::StatusOr<Adjustment> adjustment = Adjustment();
  std::shared_ptr<LedgerWriter> writer;
  std::uint64_t number = 0;
  {
    const Turn turn(*this);
    if (!placer_ || settings_.dry_run) return adjustment;
    refresh_engine(in, verdict, arrival->gift.devices).IgnoreError();  // The rounds report it.
    moment.now = Clock::now();
    const auto plugins = plugin_calls(*in.config, moment.now + kLongestWait);
    moment.plugins = plugins.get();
    adjustment = placer_->create(*arrival, moment);
    number = save();
    writer = writer_;
  }
  const TimePoint decided = Clock::now();
  if (writer && adjustment.ok()) writer->wait(number, decided + kLongestWait);
  waiter_.wake();

  lock.lock();
  stats_.stages["kubelet"].add(to_seconds(informed - began));
  stats_.stages["decision"].add(to_seconds(decided - informed));
  stats_.stages["ledger"].add(to_seconds(Clock::now() - decided));
  return adjustment;
}

// An update that reached it while it was starting is lost, so the rounds look at it now.
void Enforcer::started(const std::string& container_id) {
  const Turn turn(*this);
  if (placer_) placer_->set_state(container_id, ContainerState::kRunning);
  links_.request_read(Source::kRuntime);
  waiter_.wake();
}

void Enforcer::updated(const RuntimeSpec& container) {
  const Turn turn(*this);
  if (placer_) placer_->resize(container);
  waiter_.wake();
}

void Enforcer::stopped(const std::string& container_id) {
  const Turn turn(*this);
  if (placer_) placer_->set_state(container_id, ContainerState::kExited);
  waiter_.wake();
}

void Enforcer::pod_stopped(const std::string& sandbox_id) {
  const auto plugins = plugin_calls(*inputs().config);
  const Turn turn(*this);
  if (placer_) placer_->release_sandbox(sandbox_id, plugins.get());
  waiter_.wake();
}

}  // namespace berth
