#include "agent/allocate/nri_channel.h"

#include <fmt/format.h>

#include "base/backoff.h"
#include "base/status.h"
#include "base/text.h"

namespace berth::allocate {
namespace {

using namespace std::chrono_literals;

constexpr Backoff kReconnect{50ms, 30s};
constexpr Duration kLookAgainAfter = 2s;
// How old a read of the kubelet or the runtime may be, and how long an attempt waits for a new one.
constexpr Duration kFreshFor = 2s;
// A runtime that nothing holds back synchronises within 2 s.
constexpr Duration kStalledAfter = 5s;
// A shorter gap, as when the runtime restarts quickly, is not worth a finding.
constexpr Duration kReportAfter = 3s;

// While the API source is on and down, deletions cannot be seen. Most outages are shorter than
// this.
constexpr Duration kLongestApiWait = 1min;

constexpr const char* kOrSwitchOff = ", or set nri_socket: none to go without NRI.";

Finding not_connected(const std::string& cause, std::string remedy) {
  return {.kind = "nri_disconnected",
          .message = "NRI is not connected, so containers are pinned only after they start: " +
                     cause + '.',
          .remedy = std::move(remedy)};
}

bool misses_deletions(const NodeState& node) {
  return node.find(Source::kApi) != nullptr && !node.is_up(Source::kApi) &&
         std::ranges::any_of(node.readings.runtime->pods, [](const RuntimePod& pod) {
           return std::ranges::count(pod.containers, ContainerState::kRunning,
                                     &RuntimeContainer::state) > 0;
         });
}

Finding stalled() {
  return {.kind = "nri_stalled",
          .message =
              "The runtime has not let Berth's NRI connection in, and probably starts no "
              "pod meanwhile. It does that while a container is being stopped.",
          .remedy =
              "Let the terminating pod end, or kill its processes; restarting Berth does not "
              "help. With watch_api, Berth sees deleted pods before it connects."};
}

}  // namespace

void NriChannel::advance(Context& context, bool is_wanted) {
  const std::optional<std::string>& setting = context.settings.nri_socket;
  const bool has_connection = stage_ == Stage::kConnecting || stage_ == Stage::kConnected;
  // Only the admin ends a connection, by changing nri_socket.
  if (std::exchange(socket_setting_, setting) != setting) {
    if (has_connection) context.emit(DisconnectNri{});
    next_attempt_ = {};
    obstacle_.reset();
  }
  is_wanted = is_wanted && setting;
  if (is_wanted && !context.stats.nri_stalls) context.stats.nri_stalls.emplace();

  if (stage_ == Stage::kConnecting) count_stall(context);
  if (!has_connection && !(is_wanted && context.has_runtime())) {
    // So the next attempt comes as soon as the runtime is back.
    stage_ = Stage::kIdle;
    next_attempt_ = {};
    failures_ = 0;
    waiting_since_.reset();
  } else if (stage_ == Stage::kIdle && context.is_due(next_attempt_)) {
    begin_attempt(context);
  }
  if (stage_ == Stage::kAwaitReads && (lacks_socket_ || has_fresh_reads(context))) {
    stage_ = Stage::kAwaitSigns;
    ticket_ = context.new_ticket();
    context.emit(FindStopSigns{
        .ticket = ticket_, .nri_socket = *setting, .listing = context.node.readings.runtime});
  }
  update_finding(context, is_wanted);
}

void NriChannel::begin_attempt(Context& context) {
  const RuntimeVersion& runtime = context.node.readings.runtime->runtime;
  if (!runtime.has_safe_nri()) {
    try_again_in(
        context, kLookAgainAfter,
        not_connected(runtime.name.empty() ? "the runtime does not tell its version"
                                           : fmt::format("connecting could deadlock {} {}",
                                                         runtime.name, runtime.version),
                      std::string("Use containerd from 1.7.20 or CRI-O from 1.31") + kOrSwitchOff));
    return;
  }
  stage_ = Stage::kAwaitReads;
  stage_began_ = context.now;
  for (const Source source : {Source::kKubelet, Source::kRuntime}) {
    if (!lacks_socket_ && context.node.read_at(source) < context.now - kFreshFor)
      context.emit(ReadSource{source});
  }
}

bool NriChannel::has_fresh_reads(Context& context) const {
  const NodeState& node = context.node;
  // The API source's first read has a deadline of its own.
  if (!node.has_tried(Source::kApi)) return false;
  const auto is_fresh = [&](Source source) {
    return node.read_at(source) >= stage_began_ - kFreshFor ||
           (node.has_tried(source) && !node.is_up(source));
  };
  return (is_fresh(Source::kKubelet) && is_fresh(Source::kRuntime)) ||
         context.is_due(stage_began_ + kFreshFor);
}

void NriChannel::take(Context& context, const StopSignsFound& found) {
  if (stage_ != Stage::kAwaitSigns || found.ticket != ticket_) return;
  const bool lacked_socket = std::exchange(lacks_socket_, !found.status.ok());
  if (lacks_socket_) {
    try_again_in(
        context, kLookAgainAfter,
        not_connected(message_of(found.status),
                      std::string("Switch NRI on in the runtime's config") + kOrSwitchOff));
    return;
  }
  // While there was no socket, the attempts did not wait for fresh reads.
  if (lacked_socket) {
    stage_ = Stage::kIdle;
    return;
  }
  const std::vector<std::string> pods = stopping_.update(context.node, found, context.now);
  if (!waiting_since_) waiting_since_ = context.now;
  if (!pods.empty() && context.now < *waiting_since_ + context.settings.nri_connect_wait) {
    try_again_in(
        context, kLookAgainAfter,
        not_connected("connecting would hold up every pod start while these are being "
                      "stopped: " +
                          name_some(pods),
                      fmt::format("None is needed: Berth connects when they have ended, or "
                                  "after nri_connect_wait ({}).",
                                  format_duration(context.settings.nri_connect_wait))));
    return;
  }
  if (misses_deletions(context.node) &&
      context.now <
          *waiting_since_ + std::min(kLongestApiWait, context.settings.nri_connect_wait)) {
    try_again_in(
        context, kLookAgainAfter,
        not_connected("the API source is down, so Berth cannot see which pods are being deleted",
                      "Mend the API source; berth status says why it is down. Berth connects "
                      "within a minute anyway."));
    return;
  }
  waiting_since_.reset();
  stage_ = Stage::kConnecting;
  stage_began_ = context.now;
  context.emit(ConnectNri{found.nri_socket});
}

void NriChannel::connected(Context& context) {
  count_stall(context);
  stage_ = Stage::kConnected;
  stage_began_ = context.now;
  stall_counted_until_.reset();
  obstacle_.reset();
}

void NriChannel::disconnected(Context& context, const absl::Status& cause) {
  if (stage_ == Stage::kConnecting) count_stall(context);
  failures_ = stage_ == Stage::kConnected ? 1 : failures_ + 1;
  stall_counted_until_.reset();
  // It tells soon whether the runtime is down, or has come back as another version.
  context.emit(ReadSource{Source::kRuntime});
  try_again_in(
      context, kReconnect.after(failures_),
      not_connected(printable(message_of(cause)),
                    std::string("Look for the cause in the runtime's log") + kOrSwitchOff));
}

void NriChannel::try_again_in(Context& context, Duration delay, Finding obstacle) {
  stage_ = Stage::kIdle;
  next_attempt_ = context.now + delay;
  context.wake_at(next_attempt_);
  obstacle_ = std::move(obstacle);
}

void NriChannel::count_stall(Context& context) {
  if (!context.is_due(stage_began_ + kStalledAfter)) return;
  NriStalls& stalls = *context.stats.nri_stalls;
  if (!stall_counted_until_) ++stalls.count;
  stalls.seconds += to_seconds(context.now - stall_counted_until_.value_or(stage_began_));
  stall_counted_until_ = context.now;
  context.wake_at(context.now + 1s);
}

void NriChannel::update_finding(Context& context, bool is_wanted) {
  if (!is_wanted || stage_ == Stage::kConnected)
    missed_since_.reset();
  else if (!missed_since_)
    missed_since_ = context.now;

  if (stall_counted_until_)
    finding_ = stalled();
  else if (missed_since_ && context.is_due(*missed_since_ + kReportAfter))
    finding_ = obstacle_;
  else
    finding_.reset();
}

}  // namespace berth::allocate
