#include "providers/kubelet/kubelet_provider.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/rpc/parse_lenient.h"
#include "providers/kubelet/checkpoints.h"
#include "providers/kubelet/replies.h"

namespace berth {
namespace {

absl::Status too_many_entries(std::string_view method) {
  return absl::OutOfRangeError(fmt::format("{}: the reply has too many entries", method));
}

// Each container takes a kilobyte in the view.
bool has_too_many_containers(const podresources::ListPodResourcesResponse& list) {
  int number = list.pod_resources_size();
  for (const podresources::PodResources& pod : list.pod_resources())
    number += pod.containers_size();
  return number > 100'000;
}

bool has_claims(const KubeletReading& reading) {
  return std::ranges::any_of(reading.pods, [](const Pod& pod) {
    return std::ranges::any_of(pod.containers,
                               [](const Container& one) { return !one.holdings.claims.empty(); });
  });
}

// An arena makes the thousands of small parts of a reply cheap to build and to free.
template <typename Reply>
absl::StatusOr<Reply*> parse_sorted(const std::string& bytes,
                                    const std::optional<rpc::Digest>& digest,
                                    google::protobuf::Arena& arena, std::string_view method) {
  if (digest && digest->is_excessive()) return too_many_entries(method);
  auto* reply = google::protobuf::Arena::CreateMessage<Reply>(&arena);
  if (!rpc::parse_lenient(bytes, *reply)) {
    return absl::DataLossError(fmt::format("{}: the reply is malformed", method));
  }
  sort_reply(*reply);
  return reply;
}

}  // namespace

KubeletProvider::Result KubeletProvider::read(KubeletOptions options) {
  options.connection.sockets = paths_.kubelet_sockets(options.connection.sockets);
  const TimePoint now = Clock::now();
  // A reading that is too old to serve is also too old to fill the gaps in a restarted kubelet's
  // list.
  if (failing_since_ && now - *failing_since_ > options.max_staleness) reading_.reset();
  Result result = poll(options, now);
  failing_since_ = result.reading ? std::nullopt : std::optional(failing_since_.value_or(now));
  return result;
}

KubeletProvider::Result KubeletProvider::poll(const KubeletOptions& options, TimePoint now) {
  const WallTime wall = std::chrono::system_clock::now();
  auto replies = client_.read(options.connection);
  if (!replies.ok()) return {.status = replies.status()};
  if (replies->endpoint != endpoint_) follow_new_socket(replies->endpoint);

  const bool settling =
      settle_timer_.is_settling(endpoint_.identity, options.settle_time, wall, now);
  if (settling && !reading_) {
    return {.status = absl::UnavailableError(
                fmt::format("settling: its lists may be incomplete until its socket is {} old",
                            format_duration(options.settle_time)))};
  }
  const auto digest = digest_list(replies->list);
  outdated_ = outdated_ || !digest || digest != list_digest_;
  const absl::Status status = take_allocatable(replies->allocatable, now, options.max_staleness);
  outdated_ |= files_.refresh();

  if (outdated_ || !reading_ || reading_->settling != settling) {
    google::protobuf::Arena arena;
    const auto list =
        parse_sorted<podresources::ListPodResourcesResponse>(replies->list, digest, arena, "List");
    if (!list.ok()) return {.status = list.status()};
    if (has_too_many_containers(**list)) return {.status = too_many_entries("List")};
    KubeletReading reading = to_reading(**list);
    reading.allocatable = allocatable_;
    if (has_claims(reading)) files_.expect_claims();
    reading.state = files_.state();
    reading.settling = settling;
    if (settling) restore_unconfirmed(*reading_, reading);
    reading_ = std::make_shared<const KubeletReading>(std::move(reading));
    list_digest_ = digest;
    outdated_ = false;
  }
  return {.reading = reading_, .status = status};
}

absl::Status KubeletProvider::take_allocatable(const absl::StatusOr<std::string>& reply,
                                               TimePoint now, Duration max_staleness) {
  const auto digest = reply.ok() ? digest_allocatable(*reply) : std::nullopt;
  absl::Status status = reply.status();
  if (reply.ok() && (!allocatable_ || !digest || digest != allocatable_digest_)) {
    google::protobuf::Arena arena;
    const auto parsed = parse_sorted<podresources::AllocatableResourcesResponse>(
        *reply, digest, arena, "GetAllocatableResources");
    status = parsed.status();
    if (parsed.ok()) {
      allocatable_ = to_allocatable(**parsed);
      allocatable_digest_ = digest;
      outdated_ = true;
    }
  }
  if (status.ok()) {
    allocatable_failing_since_.reset();
    return status;
  }
  const bool never = absl::IsUnimplemented(status);
  allocatable_failing_since_ = allocatable_failing_since_.value_or(now);
  if (allocatable_ && (never || now - *allocatable_failing_since_ > max_staleness)) {
    allocatable_.reset();
    outdated_ = true;
  }
  return never ? absl::OkStatus() : status;
}

void KubeletProvider::follow_new_socket(const Endpoint& endpoint) {
  endpoint_ = endpoint;
  files_.read_settings(endpoint.path);
  watch_.watch({parent_of(endpoint.path), files_.directory(),
                files_.directory() + "/device-plugins", files_.plugin_directory()});
  outdated_ = true;
}

KubeletProvider::Change KubeletProvider::take_change() const {
  Change change = Change::kNone;
  for (const std::string& name : watch_.changed_names()) {
    if (name == base_name(endpoint_.path)) return Change::kNewSocket;
    if (name == kCpuCheckpointName || name == kMemoryCheckpointName ||
        name == kDeviceCheckpointName || name == kDraCheckpointName) {
      change = Change::kCheckpoint;
    }
  }
  return change;
}

}  // namespace berth
