// The Enforcer's thread that goes round.

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>

#include "agent/placement/enforcer.h"
#include "agent/placement/release.h"
#include "base/os/log.h"
#include "base/status.h"
#include "providers/cgroup/pins.h"
#include "providers/ledger/ledger.h"

namespace berth {
namespace {

using namespace std::chrono_literals;

Finding refusal(const absl::Status& status, std::string remedy) {
  return {.kind = "enforcement_refused",
          .message = "Nothing is placed: " + message_of(status) + '.',
          .remedy = std::move(remedy)};
}

}  // namespace

void Enforcer::run_rounds() {
  // Under churn, many events share a round.
  constexpr Duration kShortestGap = 20ms;
  while (!stopping_) {
    const Inputs in = inputs();
    // A little late, so that the runtime's listings do the waking and no round is run twice.
    TimePoint next = Clock::now() + in.config->kernel_interval * 11 / 10;
    try {
      const std::lock_guard lock(round_mutex_);
      next = std::min(next, round(in));
    } catch (const std::exception& error) {
      log::error(std::string("a round of enforcement failed: ") + error.what());
    }
    std::this_thread::sleep_for(kShortestGap);
    if (!stopping_) waiter_.wait_until(is_needed(*in.config) ? next : TimePoint::max());
  }
}

// Returns when the next round is due at the latest.
TimePoint Enforcer::round(const Inputs& in) {
  const Config& config = *in.config;
  const KubeletGate::Verdict verdict = gate_.check(config);
  std::vector<Finding> troubles;
  if (auto trouble = prepare(in, verdict)) troubles.push_back(*std::move(trouble));
  const bool deciding = troubles.empty() && config.mode != Mode::kObserve;
  const bool repairing =
      config.repair && config.mode != Mode::kDryRun && !exists(released_marker(config.state_dir));
  if (!is_needed(config)) return TimePoint::max();

  // At start-up, the runtime's first answer is on its way.
  if (!in.node.has_tried(Source::kRuntime)) return Clock::now() + 1s;

  const auto tree = CgroupTree::find(root_);
  absl::Status status = tree.status();
  status.Update(in.node.readings.runtime && in.is_up(Source::kRuntime)
                    ? runtime_.open(in.node.readings.runtime->socket)
                    : absl::UnavailableError("there is no list from the container runtime"));
  TimePoint next = TimePoint::max();
  if (status.ok() && deciding) {
    status = survey(in, verdict, *tree);
    if (status.ok()) choose_channel(in);
    publish(in, troubles, status);
    verify(in, *tree);
    {
      const Turn turn(*this);
      save();
      next = placer_->next_retry();
    }
    if (config.mode == Mode::kEnforce)
      throttled_ = throttle_watch_.check(published_->placements, *tree, Clock::now());
  }
  if (status.ok() && repairing) {
    for (const absl::Status& result :
         repairer_.run(in.node, *tree, runtime_, config.update_gpu_containers))
      count_update(result);
    next = std::min(next, repairer_.next_retry());
  }
  if (repairing)
    troubles.insert(troubles.end(), repairer_.troubles().begin(), repairer_.troubles().end());
  publish(in, std::move(troubles), status);
  // A retry that is overdue is waiting for something else, such as a cgroup that has gone.
  return awaits_kubelet_ || next < Clock::now() ? Clock::now() + 1s : next;
}

// Leaves a Placer if, and only if, Berth may decide.
std::optional<Finding> Enforcer::prepare(const Inputs& in, const KubeletGate::Verdict& verdict) {
  const Config& config = *in.config;
  const bool enforcing = config.mode == Mode::kEnforce;
  std::optional<Finding> trouble;
  if (config.mode != Mode::kObserve && !verdict.manages_cpus()) {
    trouble = verdict.refusal();
  } else if (enforcing && exists(released_marker(config.state_dir))) {
    trouble = refusal(
        absl::CancelledError("berth release --all has been run"),
        "Set mode: observe, or remove " + released_marker(config.state_dir) + " to enforce again.");
  } else if (enforcing && !ledger_lock_.valid()) {
    auto lock = lock_ledger(config.state_dir);
    // A full or read-only disk must not keep containers from their places.
    if (absl::IsAlreadyExists(lock.status()))
      trouble = refusal(lock.status(), "Run one agent on a node.");
    if (lock.ok()) ledger_lock_ = *std::move(lock);
  }
  const bool deciding = !trouble && config.mode != Mode::kObserve;

  std::shared_ptr<LedgerWriter> retired;
  {
    const Turn turn(*this);
    if (placer_ && (!deciding || settings_.dry_run == enforcing)) stand_down();
    if (deciding) {
      const absl::Status status = refresh_engine(in, verdict, {});
      if (placer_ && !status.ok())
        engine_trouble_ = {
            .kind = "enforcement_refused",
            .message = "The last good policy is still used: " + message_of(status) + '.',
            .remedy = "Mend the config's policies."};
      if (status.ok()) engine_trouble_.reset();
      if (placer_) return std::nullopt;
      if (!status.ok())
        trouble = refusal(status, "Mend the config's policies; berth plan --config tries them.");
    }
    retired.swap(writer_);
  }
  retired.reset();
  throttled_.clear();
  passed_over_.clear();
  engine_trouble_.reset();
  if (trouble || !enforcing) ledger_lock_ = {};
  if (trouble || !deciding) return trouble;

  const std::vector<Placement> ledger = enforcing ? load_ledger(config) : std::vector<Placement>();
  const Turn turn(*this);
  placer_.emplace(settings_, ledger);
  all_right_at_.reset();
  saved_version_ = saved_number_ = 0;
  if (enforcing) writer_ = std::make_shared<LedgerWriter>(ledger_path(config.state_dir));
  return std::nullopt;
}

std::vector<Placement> Enforcer::load_ledger(const Config& config) {
  const std::string path = ledger_path(config.state_dir);
  auto ledger = read_ledger(path);
  if (ledger.ok()) return std::move(ledger->placements);
  if (absl::IsNotFound(ledger.status())) return {};
  const bool kept = std::rename(path.c_str(), damaged_ledger_path(config.state_dir).c_str()) == 0;
  log::warning(fmt::format("{}; {}rebuilding it from the runtime and the cgroups",
                           message_of(ledger.status()),
                           kept ? "set aside as ledger.damaged, and " : ""));
  return {};
}

void Enforcer::verify(const Inputs& in, const CgroupTree& tree) {
  std::vector<Placer::Target> targets;
  std::shared_ptr<LedgerWriter> writer;
  std::uint64_t number = 0;
  std::array<std::uint64_t, 3> moment{};
  {
    const Turn turn(*this);
    targets = placer_->targets();
    moment = {in.node.view->revision, placer_->version(), targets.size()};
    number = save();
    writer = writer_;
  }
  // The kernel source watches the many shared containers too, and their drift changes the view.
  constexpr int kRoundsBetweenThoroughOnes = 4;
  if (std::exchange(all_right_at_, std::nullopt) == moment && in.is_up(Source::kKernel) &&
      ++rounds_of_verifying_ % kRoundsBetweenThoroughOnes != 0)
    std::erase_if(targets, [](const auto& one) { return !one.dedicated && !one.narrowed; });
  std::map<std::string_view, std::optional<CpuSet>> watched;
  for_each_container(*in.node.view, [&](const PodView&, const ContainerView& container) {
    watched[container.id] = container.cgroup.cpus;
  });
  bool all_right = true;
  // A wedged runtime would take its whole deadline for each container. The others get their turn as
  // these back off.
  int timeouts_left = 2;
  for (const Placer::Target& target : targets) {
    const auto actual = read_pin(tree, target.cgroup);
    std::optional<Update> update;
    if (actual && !stopping_) {
      const auto limit = target.narrowed ? read_memory_limit(tree, target.cgroup) : std::nullopt;
      const Turn turn(*this);
      if (limit) placer_->take_memory_limit(target, *limit);
      update = placer_->verify(target, *actual, Clock::now());
    }
    all_right = all_right && actual && !update && watched[target.container_id] == actual->cpus;
    if (!update) continue;
    if (writer) std::exchange(writer, nullptr)->wait(number, Clock::now() + kLongestWait);
    const absl::Status result = apply_update(*update, *actual, target.cgroup, tree, runtime_);
    count_update(result);
    waiter_.wake();  // The next round sees whether it took.
    const Turn turn(*this);
    placer_->sent(target, result);
    if (absl::IsUnavailable(result) || absl::IsCancelled(result)) return;
    if (absl::IsDeadlineExceeded(result) && --timeouts_left == 0) return;
  }
  const Turn turn(*this);
  if (all_right && placer_->next_retry() == TimePoint::max()) all_right_at_ = moment;
}

// Only after a survey: until then, a new container could be given what a running one has.
void Enforcer::choose_channel(const Inputs& in) {
  const Config& config = *in.config;
  std::string socket;
  if (config.mode == Mode::kEnforce && config.nri_socket != "none") {
    if (const auto file = identify(in.node.readings.runtime->socket);
        file.ok() && versioned_socket_ != *file) {
      const auto runtime = runtime_.version();
      nri_is_safe_ = runtime.ok() && is_safe_to_connect(runtime->name, runtime->version);
      if (runtime.ok()) versioned_socket_ = *file;
      if (runtime.ok() && !nri_is_safe_)
        log::warning(
            fmt::format("connecting to the NRI of {} {} could deadlock it, so containers are "
                        "pinned only after they start",
                        runtime->name, runtime->version));
    }
    if (nri_is_safe_) socket = config.nri_socket;
    if (nri_is_safe_ && socket.empty())
      socket = root_.resolve(exists(root_.resolve("/var/run/nri")) ? "/var/run/nri" : "/run/nri") +
               "/nri.sock";
  }
  const std::lock_guard lock(inputs_mutex_);
  nri_socket_ = socket;
  nri_runtime_ = {in.node.readings.runtime->socket, versioned_socket_.value_or(FileIdentity())};
  inputs_changed_.notify_all();
}

void Enforcer::publish(const Inputs& in, std::vector<Finding> troubles,
                       const absl::Status& status) {
  PlacementReading reading{.mode = in.config->mode};
  std::map<std::string, std::uint64_t> decisions;
  {
    const Turn turn(*this);
    if (placer_) {
      reading = placer_->reading();
      decisions = placer_->decisions();
    }
    if (const std::string trouble = writer_ ? writer_->trouble() : ""; !trouble.empty()) {
      troubles.push_back({.kind = "ledger_unsaved",
                          .message = "The latest placements are not on the disk: " + trouble,
                          .remedy = "Free or mend the disk of state_dir. Berth keeps trying, and "
                                    "would rebuild the ledger after a crash."});
    }
  }
  if (engine_trouble_) troubles.push_back(*engine_trouble_);
  for (const auto& [id, passed] : passed_over_) {
    if (passed.trouble) troubles.push_back(*passed.trouble);
  }
  has_failures_ = std::ranges::any_of(
      reading.placements, [](const Placement& placed) { return !placed.failure.empty(); });
  for (const auto* more : {&troubles, &throttled_})
    reading.findings.insert(reading.findings.end(), more->begin(), more->end());
  {
    const std::lock_guard lock(inputs_mutex_);
    if (!reading.policy.empty() && reading.mode == Mode::kEnforce)
      reading.channel = nri_since_ ? "nri" : "cri";
    stats_.decisions = std::move(decisions);
    stats_.updates.insert({{"sent", 0}, {"failed", 0}});
  }
  // Those who publish take a new pointer for news.
  if (!published_ || *published_ != reading)
    published_ = std::make_shared<const PlacementReading>(std::move(reading));
  links_.deliver({.source = Source::kPlacement,
                  .began = Clock::now(),
                  .readings = {.placement = published_},
                  .status = status,
                  .valid_for = (2 * in.config->kernel_interval) + 2min});
}

}  // namespace berth
