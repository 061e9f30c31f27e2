#include "agent/daemon/allocator_thread.h"

#include <future>

#include "base/os/threads.h"

namespace berth {
namespace {

allocate::Settings allocator_settings(const std::shared_ptr<const Config>& config,
                                      const NodeState& node) {
  const Topology& topology = *node.view->topology;
  allocate::Settings settings{.mode = config->mode_for(topology, node.node_labels.get()),
                              .repair = config->repair,
                              .update_gpu_containers = config->update_gpu_containers,
                              .offers_cpu_tokens = !config->cpu_resource.empty(),
                              .release_marker = release_marker_path(config->state_dir),
                              .nri_connect_wait = config->nri_connect_wait,
                              .check_interval = config->kernel_interval,
                              .kubelet_settle_time = config->kubelet_settle_time,
                              .policy_timeout = config->plugin_timeout,
                              .awaits_node_labels = config->watches_node() && !node.node_labels};
  if (config->nri_socket != "none") settings.nri_socket = config->nri_socket;
  if (settings.mode == Mode::kObserve) return settings;
  if (const qrm::Section* section = config->section_for(topology, node.node_labels.get()))
    settings.section = {config, section};
  return settings;
}

std::optional<PodRef> pod_of(const v1::PodSelection& pods) {
  if (pods.pod().empty() && pods.namespace_().empty()) return std::nullopt;
  return PodRef{.namespace_name = pods.namespace_(), .name = pods.pod()};
}

v1::ResumeResponse to_message(const allocate::ResumeResult& result) {
  v1::ResumeResponse response;
  response.set_node(result.node);
  response.mutable_pods()->Add(result.pods.begin(), result.pods.end());
  return response;
}

v1::ReleaseResponse to_message(const allocate::ReleaseResult& result) {
  v1::ReleaseResponse response;
  response.mutable_released()->Add(result.released.begin(), result.released.end());
  response.mutable_to_restart()->Add(result.to_restart.begin(), result.to_restart.end());
  response.mutable_failed()->Add(result.failed.begin(), result.failed.end());
  for (const std::string& warning : result.warnings) response.add_warnings(printable(warning));
  return response;
}

}  // namespace

AllocatorThread::AllocatorThread(const Config& config, AllocatorLinks links)
    : effects_(config, std::move(links),
               [this](allocate::Event event) { post(std::move(event)); }) {}

AllocatorThread::~AllocatorThread() { effects_.stop_nri(); }

void AllocatorThread::offer(std::shared_ptr<const Config> config, const NodeState& node) {
  allocate::NodeChanged event{.settings = allocator_settings(config, node), .node = node};
  const bool has_work = config->mode != Mode::kObserve || config->repair ||
                        !config->cpu_resource.empty() || node.find(Source::kPlacement) != nullptr;
  const std::lock_guard lock(mutex_);
  config_ = std::move(config);
  latest_node_ = std::move(event);
  // Otherwise the Allocator gets the latest with the next event, and its thread can sleep.
  if (std::exchange(had_work_, has_work) || has_work || has_been_released_) wake();
}

void AllocatorThread::post(allocate::Event event) {
  const std::lock_guard lock(mutex_);
  const auto* release = std::get_if<allocate::Release>(&event);
  has_been_released_ = has_been_released_ || (release != nullptr && !release->dry_run);
  inbox_.push_back(std::move(event));
  wake();
}

void AllocatorThread::wake() {
  if (!std::exchange(started_, true))
    thread_ = start_thread("berth-allocate", [this](const std::stop_token& stop) { run(stop); });
  waiter_.wake();
}

void AllocatorThread::release(const v1::PodSelection& pods, bool dry_run, OnReleased on_released) {
  const auto reply = [on_released = std::move(on_released)](const auto& result) {
    on_released(result.ok() ? absl::StatusOr<v1::ReleaseResponse>(to_message(*result))
                            : result.status());
  };
  post(allocate::Release{.pod = pod_of(pods), .dry_run = dry_run, .reply = reply});
}

void AllocatorThread::resume(const v1::PodSelection& pods, OnResumed on_resumed) {
  const auto reply = [on_resumed = std::move(on_resumed)](const auto& result) {
    on_resumed(result.ok() ? absl::StatusOr<v1::ResumeResponse>(to_message(*result))
                           : result.status());
  };
  post(allocate::Resume{.pod = pod_of(pods), .reply = reply});
}

PlacementStats AllocatorThread::stats() const {
  const std::lock_guard lock(mutex_);
  return stats_;
}

void AllocatorThread::run(const std::stop_token& stop) {
  while (true) {
    const bool stopping = stop.stop_requested();
    std::unique_lock lock(mutex_);
    std::deque<allocate::Event> events = std::exchange(inbox_, {});
    if (latest_node_) events.emplace_front(*std::exchange(latest_node_, std::nullopt));
    const std::shared_ptr<const Config> config = config_;
    lock.unlock();

    if (stopping) events.emplace_back(allocate::ShuttingDown{});
    if (events.empty()) events.emplace_back(allocate::DeadlinePassed{});
    for (allocate::Event& event : events) step(std::move(event), config);
    if (stopping) return;
    waiter_.wait_until(stop, allocator_.next_deadline());
  }
}

void AllocatorThread::step(allocate::Event event, const std::shared_ptr<const Config>& config) {
  std::vector<allocate::Effect> effects;
  const absl::Status thrown = catch_exceptions(
      "the allocator", [&] { effects = allocator_.step(std::move(event), Clock::now()); });
  if (!thrown.ok()) effects = allocator_.recover(thrown);
  {
    // Before the effects, so that whoever gets a reply finds it counted.
    const std::lock_guard lock(mutex_);
    stats_ = allocator_.stats();
  }
  for (allocate::Effect& effect : effects)
    catch_exceptions("enforcement", [&] { effects_.run(std::move(effect), config); }).IgnoreError();
}

absl::StatusOr<v1::ReleaseResponse> release_without_agent(Config config, const NodeState& node,
                                                          const v1::PodSelection& pods,
                                                          bool dry_run) {
  config.mode = Mode::kObserve;
  config.repair = false;
  std::promise<absl::StatusOr<v1::ReleaseResponse>> released;
  auto response = released.get_future();
  AllocatorThread allocator(config, {});
  allocator.offer(std::make_shared<const Config>(std::move(config)), node);
  allocator.release(pods, dry_run, [&](const auto& result) { released.set_value(result); });
  return response.get();
}

}  // namespace berth
