#include "agent/daemon/daemon.h"

#include <fmt/format.h>

#include <csignal>

#include "agent/daemon/read_once.h"
#include "agent/plan/in_force.h"
#include "agent/plan/plan.h"
#include "agent/plan/plan_running.h"
#include "agent/plan/profiles.h"
#include "agent/plugins/external/plugin_calls.h"
#include "base/os/log.h"
#include "base/os/process_setup.h"
#include "base/os/service_manager.h"
#include "base/os/unix_socket.h"
#include "base/status.h"
#include "model/version.h"
#include "providers/kubelet/kubelet_paths.h"
#include "providers/ledger/ledger.h"

namespace berth {
namespace {

using namespace std::chrono_literals;

ReconcileSettings reconcile_settings(const Config& config) {
  return {.report = config.report_settings(), .max_staleness = config.max_staleness};
}

// While the kubelet is down its socket looks free, so the agent could bind it and poll itself.
absl::Status check_sockets_are_not_the_kubelets(const Config& config) {
  const std::string ours = config.socket_path();
  std::vector<std::string> theirs = usual_kubelet_sockets(HostRoot(config.host_root));
  theirs.insert(theirs.end(), config.kubelet_socket.begin(), config.kubelet_socket.end());
  theirs.push_back(HostRoot(config.host_root).resolve(kDevicePluginDirectory) + "/kubelet.sock");
  for (const std::string& path : theirs) {
    if (same_place(path, ours) || same_place(path, fresh_socket_beside(ours)) ||
        same_place(path, read_only_socket_beside(ours)) ||
        (!config.plugin_dir.empty() && same_place(path, plugin_host_socket(config.plugin_dir)))) {
      return absl::InvalidArgumentError(path + ": is the kubelet's socket; give Berth another");
    }
  }
  return absl::OkStatus();
}

void log_source(const SourceState& source) {
  if (source.up) {
    log::info(fmt::format("{} is up", name_of(source.source)));
  } else {
    log::warning(fmt::format("{} is down: {}", name_of(source.source), source.error));
  }
}

std::string log_line(std::string_view type, const ContainerRef& subject,
                     const std::string& detail) {
  std::string name = subject.pod.name.empty() ? "the node" : subject.pod.str();
  if (!subject.name.empty()) name += '/' + subject.name;
  return fmt::format("{} for {}: {}", type, name, detail);
}

void log_change(const ViewChange& event) {
  const std::string line = log_line(event.type, event.subject, event.detail);
  if (event.severity.value_or(Severity::kInfo) == Severity::kInfo) {
    log::debug(line);
  } else if (event.type == kRaised) {
    log::warning(line);
  } else {
    log::info(line);
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<Daemon>> Daemon::start(ConfigSource source) {
  ConfigWatch watch(source.file);  // First, so that a change during the load is not missed.
  ASSIGN_OR_RETURN(Config config, source.load());
  log::configure(config.log_level, config.log_format == "json");
  auto daemon = std::make_unique<Daemon>(std::move(source), std::move(watch), std::move(config));
  RETURN_IF_ERROR(daemon->open());
  return daemon;
}

Daemon::Daemon(ConfigSource source, ConfigWatch watch, Config config)
    : source_(std::move(source)),
      config_watch_(std::move(watch)),
      config_(std::make_shared<const Config>(std::move(config))),
      reconciler_(reconcile_settings(*config_)),
      mode_audit_(exists(ledger_path(config_->state_dir))),
      history_(config_->state_dir, [this](const NodeState& node) { return make_snapshot(node); }),
      refusals_(history_, [this] { waiter_.wake(); }),
      interrupts_(*config_, [this](Observation observation) { deliver(std::move(observation)); }) {
  for (const SourceSpec& spec : all_sources()) {
    if (spec.make_reader == nullptr || spec.is_on_demand()) continue;
    readers_.try_emplace(spec.source, spec, *config_, views_,
                         [this](Observation observation) { deliver(std::move(observation)); });
  }
  servers_ = std::make_unique<Servers>(
      views_, HostRoot(config_->host_root),
      [kubelet = &readers_.at(Source::kKubelet)] { kubelet->want(Clock::now()); }, links());
}

std::shared_ptr<const Config> Daemon::shared_config() const {
  const std::lock_guard lock(config_mutex_);
  return config_;
}

AgentLinks Daemon::links() {
  const auto policy_calls = [this](const Config& config) {
    return plugins_ ? std::make_unique<PluginCalls>(*plugins_, config.plugin_timeout,
                                                    Clock::now() + kLongestPlan)
                    : nullptr;
  };
  return {.plan =
              [this, policy_calls](const NodeState& node, const v1::PlanRequest& request) {
                const auto config = shared_config();
                return make_plan(node, request, *config, policy_calls(*config).get());
              },
          .plan_running =
              [this, policy_calls](const NodeState& node, const v1::PlanRunningRequest& request) {
                const auto config = shared_config();
                const NodeState whole =
                    with_on_demand_sources(node, *config, stop_calls_.get_token());
                return plan_running(whole, request.policy(), *config, policy_calls(*config).get());
              },
          .profiles =
              [this](const NodeState& node, const v1::ProfilesRequest& request) {
                return check_profiles(node, request, *shared_config());
              },
          .configured_profiles =
              [this, verdicts = CachedProfileVerdicts()](const NodeState& node) mutable {
                return verdicts.on(node, shared_config());
              },
          .rooms = [this](const NodeState& node) { return room_on(node, *shared_config()); },
          .stats = [this] { return allocator_->stats(); },
          .published = [this] { return publisher_->stats(); },
          .refusals = [this] { return refusals_.counts(); },
          .writes_history = [this] { return history_.is_writing(); },
          .serves_pages = [this] { return shared_config()->serve_pages; },
          .snapshot = [this](const NodeState& node) { return make_snapshot(node); },
          .history = [this](const v1::GetHistoryRequest& request,
                            auto reply) { history_.find(request, std::move(reply)); },
          .release = [this](const v1::PodSelection& pods, bool dry_run,
                            auto on_released) { release(pods, dry_run, std::move(on_released)); },
          .resume = [this](const v1::PodSelection& pods,
                           auto on_resumed) { resume(pods, std::move(on_resumed)); }};
}

Daemon::~Daemon() {
  for (auto& [source, reader] : readers_) reader.request_stop();
  stop_calls_.request_stop();
  servers_.reset();
}

absl::Status Daemon::open() {
  const std::string socket = config_->socket_path();
  RETURN_IF_ERROR(config_->check_for_agent());
  RETURN_IF_ERROR(check_sockets_are_not_the_kubelets(*config_));
  // The first hardware read is made here, not on the reader's thread: a wrong path should fail the
  // start, and loading hwloc changes the process's environment.
  const Observation hardware =
      readers_.at(Source::kHardware)
          .read_now({.config = *config_, .view = *reconciler_.state(Clock::now()).view});
  RETURN_IF_ERROR(hardware.status);
  step(hardware);
  on_.insert(Source::kHardware);
  publish();

  if (!config_->plugin_dir.empty()) {
    ASSIGN_OR_RETURN(plugins_, PluginHost::start(config_->plugin_dir, config_->empty_hints_refuse));
  }
  allocator_ = std::make_unique<AllocatorThread>(
      *config_,
      AllocatorLinks{
          .request_read = [this](Source source) { readers_.at(source).want(Clock::now()); },
          .deliver = [this](Observation observation) { deliver(std::move(observation)); },
          .audit = [this](const AuditEntry& entry) { audit(entry); },
          .offer_cpu_tokens = [this](auto tokens) { deliver(std::move(tokens)); },
          .plugins = plugins_.get()});
  device_plugin_ = std::make_unique<DevicePlugin>(
      HostRoot(config_->host_root),
      [this](Observation observation) { deliver(std::move(observation)); },
      [this](allocate::Event event) { allocator_->post(std::move(event)); });
  publisher_ = publish::Publisher::make(config_->state_dir, [this] { waiter_.wake(); });
  publish();  // The Allocator must know the node before a call can reach it.
  RETURN_IF_ERROR(servers_->listen_grpc(
      socket, config_->release_on_socket ? "" : config_->control_socket_path()));
  if (const auto& listen = config_->listen)
    RETURN_IF_ERROR(servers_->listen_http(listen->host, listen->port));
  log::info(fmt::format("berth {} serves {}{}", kVersion, socket,
                        config_->listen ? " and http://" + http_address() : ""));
  history_.start();
  apply_config();
  return absl::OkStatus();
}

void Daemon::run(const Signals& signals) {
  ServiceManager systemd;
  systemd.ready();
  TimePoint next_trim = Clock::now() + 30s;
  while (!stopping_) {
    std::vector<Message> messages;
    {
      const std::lock_guard lock(inbox_mutex_);
      messages.swap(inbox_);
    }
    for (const Message& message : messages)
      std::visit([this](const auto& one) { this->take(one); }, message);

    while (const auto signal = signals.next()) {
      if (*signal != SIGHUP) {
        log::info("stopping");
        systemd.stopping();
        return;
      }
      config_watch_.request();
    }
    if (config_watch_.is_reload_due(Clock::now())) {
      reload();
      config_watch_.pause_after_reload(Clock::now());
    }
    const TimePoint now = Clock::now();

    if (!std::exchange(has_just_published_, false)) {
      step(Tick());
      publish();
    }
    follow_view();
    systemd.alive(now);
    servers_->restore_sockets(now);
    if (now >= next_trim) {
      return_free_memory();
      next_trim = now + 30s;
    }
    servers_->pod_resources().give_up_before(now - 3s - 2 * config_->kubelet_timeout);
    // The timeout is just over the default poll interval, so that polls normally wake the loop.
    waiter_.wait_until(
        std::min({now + 1100ms, reconciler_.next_deadline(now), config_watch_.deadline()}),
        {signals.descriptor()});
  }
}

void Daemon::stop() {
  stopping_ = true;
  waiter_.wake();
}

void Daemon::deliver(Message message) {
  const std::lock_guard lock(inbox_mutex_);
  inbox_.push_back(std::move(message));
  waiter_.wake();
}

void Daemon::take(const Observation& observation) {
  // The source may have been disabled while it was being read.
  if (!on_.contains(observation.source)) return;
  step(observation);
  if (observation.source != Source::kKubelet) return;
  publish();
  has_just_published_ = true;
  servers_->pod_resources().read_finished(
      observation.began, observation.readings.kubelet != nullptr, observation.status);
}

void Daemon::audit(const AuditEntry& entry) {
  v1::Event event = history::to_event(entry);
  log::info(log_line(entry.type, entry.container, event.detail()));
  history_.record(std::move(event));
}

absl::StatusOr<std::string> Daemon::make_snapshot(const NodeState& node) {
  return snapshots_.make(node, *shared_config(), history_.finding_times());
}

void Daemon::take(const allocate::OfferCpuTokens& tokens) {
  device_plugin_->offer_cpu_tokens(config_->cpu_resource, tokens);
}

// The interrupts follow the containers, whose release has by then been marked on the disk. Their
// masks are given back even if that has failed.
void Daemon::release(const v1::PodSelection& pods, bool dry_run,
                     AllocatorThread::OnReleased on_released) {
  allocator_->release(pods, dry_run,
                      [this, is_of_all = pods.pod().empty(), dry_run,
                       on_released = std::move(on_released)](const auto& response) {
                        if (!is_of_all)
                          on_released(response);
                        else if (response.ok())
                          interrupts_.release(*response, dry_run, on_released);
                        else
                          interrupts_.release({}, dry_run,
                                              [=](const auto&) { on_released(response); });
                      });
}

void Daemon::resume(const v1::PodSelection& pods, AllocatorThread::OnResumed on_resumed) {
  allocator_->resume(pods, [this, is_of_all = pods.pod().empty(),
                            on_resumed = std::move(on_resumed)](const auto& response) {
    if (response.ok() && is_of_all) interrupts_.resume();
    on_resumed(response);
  });
}

void Daemon::step(const Event& event) {
  has_just_published_ = false;
  for (const SourceState& source : reconciler_.step(event, Clock::now())) log_source(source);
}

void Daemon::publish() {
  const TimePoint now = Clock::now();
  NodeState node = reconciler_.state(now);
  if (publisher_ && config_->watches_node()) node.node_labels = publisher_->node_labels();
  refusals_.follow(config_, node, now);
  node.refusals = refusals_.latest();
  const history::Limits limits{config_->history_max_age, config_->history_max_size};
  for (const ViewChange& change : history_.follow(node, config_->silence, limits, now))
    log_change(change);
  servers_->publish({.node = std::move(node),
                     .published = now,
                     .config_ok = config_ok_,
                     .failed_reloads = failed_reloads_});
  if (!allocator_) return;
  const auto agent_state = views_.latest();
  if (const auto change = mode_audit_.follow(config_, agent_state->node)) audit(*change);
  allocator_->offer(config_, agent_state->node);
  device_plugin_->offer(config_, agent_state->node, now);
  interrupts_.offer(*config_, agent_state->node);
  publisher_->offer(config_, agent_state->node);
}

void Daemon::follow_view() {
  const auto view = views_.latest()->node.view;
  const bool changed = std::exchange(followed_revision_, view->revision) != view->revision;
  ask_sources(*view, changed);
  if (changed && view->kubelet.known)
    affinity_.keep_off(cpus_kept_quiet(*view),
                       view->topology->online - view->topology->isolated.value_or(CpuSet()));
}

// Reads a source early when what it is asked about has changed, or when a pending finding needs a
// new reading to confirm it.
void Daemon::ask_sources(const NodeView& view, bool changed) {
  for (auto& [source, reader] : readers_) {
    if (!on_.contains(source)) continue;
    if (const auto due = reconciler_.confirmation_due(source)) reader.want(*due);
    if (changed) reader.follow(view);
  }
  // Poll a kubelet that has just started every second, so that the end of its settle time is
  // noticed promptly however long the poll interval is.
  if (view.kubelet.settling) readers_.at(Source::kKubelet).want(Clock::now() + 1s);
}

void Daemon::apply_config() {
  log::configure(config_->log_level, config_->log_format == "json");
  for (const auto& entries :
       {qrm::find_dead_entries(config_->policies), config_->sections_above_mode()}) {
    for (const qrm::DeadEntry& entry : entries)
      log::warning(fmt::format("{}:{}: {}", source_.file, entry.line, entry.why));
  }
  if (config_->mode == Mode::kEnforce && config_->nri_socket != "none" && !config_->watch_api)
    log::warning(
        "without watch_api, Berth cannot see that a pod is being deleted on containerd, and "
        "connecting to NRI at such a moment holds up pod starts; see docs/runtimes.md");
  step(reconcile_settings(*config_));
  for (const SourceSpec& spec : all_sources())
    switch_source(spec.source, !spec.is_on_demand() && spec.enabled(*config_),
                  spec.timing(*config_).hung_after);
  for (auto& [source, reader] : readers_) reader.configure(config_);
}

void Daemon::switch_source(Source source, bool on, Duration valid_for) {
  if (on && on_.insert(source).second) step(SwitchedOn{.source = source, .valid_for = valid_for});
  if (!on && on_.erase(source) > 0) step(SwitchedOff{source});
}

void Daemon::set_config(Config config) {
  const std::lock_guard lock(config_mutex_);
  config_ = std::make_shared<const Config>(std::move(config));
}

void Daemon::reload() {
  has_just_published_ = false;
  auto config = source_.load();
  std::vector<std::string_view> fixed;
  if (config.ok()) fixed = keep_fixed_settings(*config_, *config);
  absl::Status status = config.ok() ? check_sockets_are_not_the_kubelets(*config) : config.status();
  if (status.ok()) status = config->check_for_agent();
  if (status.ok())
    status = device_plugin_->check_reload(*config, views_.latest()->node, Clock::now());
  config_ok_ = status.ok();
  if (!status.ok()) {
    ++failed_reloads_;
    const std::string mistakes = message_of(status);
    for (const std::string_view line : split(mistakes, '\n'))
      log::error(fmt::format("keeping the old config: {}", line));
    return;
  }
  for (const std::string_view key : fixed)
    log::warning(fmt::format("{} has changed, which takes a restart", key));
  set_config(*std::move(config));
  apply_config();
  log::info("config reloaded");
}

}  // namespace berth
