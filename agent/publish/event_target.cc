// Puts an Event on the pod for each new warning and error.

#include <fmt/format.h>

#include "agent/publish/event_queue.h"
#include "agent/publish/pod_events.h"
#include "base/os/log.h"
#include "base/status.h"
#include "base/text.h"

namespace berth::publish {
namespace {

// "CpusetDrift", as Kubernetes writes its reasons.
std::string reason_for(std::string_view kind) {
  std::string reason;
  for (const std::string_view word : split(kind, '_')) {
    reason += static_cast<char>(std::toupper(word.front()));
    reason += word.substr(1);
  }
  return reason;
}

// kubectl describe finds events by UID. For a static pod it uses the UID that the mirror pod names.
absl::StatusOr<std::string> uid_of(const PodView& pod, ApiClient& api) {
  if (!pod.ref.uid.empty()) return pod.ref.uid;
  ASSIGN_OR_RETURN(const Json object, api.get({.group_version = "v1",
                                               .resource = "pods",
                                               .namespace_name = pod.ref.namespace_name,
                                               .name = pod.ref.name,
                                               .metadata_only = true}));
  const std::string mirrored =
      text_at(object, "/metadata/annotations/kubernetes.io~1config.mirror");
  return mirrored.empty() ? text_at(object, "/metadata/uid") : mirrored;
}

class EventTarget final : public PublishTarget {
 public:
  absl::StatusOr<Progress> step(const Inputs& in, ApiClient& api, TimePoint now) override {
    if (!in.node.is_settled()) return Progress();
    const auto entry = queue_.next(
        *in.node.view, now, in.node.readings.has_runtime_socket() && !knows_no_uid(*in.node.view));
    if (!entry) return Progress();
    if (now < queue_.allowed_from()) return Progress{.next = queue_.allowed_from()};
    absl::Status status = send(*entry, in, api);
    // An Event that the API server will never accept must not block the others.
    const bool hopeless = is_hopeless(status);
    if (absl::IsPermissionDenied(status)) queue_.refused(*entry);
    if (!status.ok() && !hopeless) return status;
    if (hopeless) log::debug(fmt::format("no Event for {}: {}", entry->key, message_of(status)));
    queue_.mark_posted(*entry, now);
    return Progress{.next = now, .wrote = status.ok()};
  }

  // There is nothing to remove: Events expire by themselves.
  absl::Status withdraw(const Inputs& /*in*/, ApiClient& /*api*/) override {
    return absl::OkStatus();
  }

 private:
  static absl::Status send(const EventQueue::Entry& entry, const Inputs& in, ApiClient& api) {
    ASSIGN_OR_RETURN(const std::string uid, uid_of(*entry.pod, api));
    const Finding& finding = *entry.finding;
    const std::string& container = finding.subject.name;
    PodEvent event{
        .pod = entry.pod->ref,
        .key = fmt::format("{}/{}/{}", container, finding.kind, name_of(finding.severity)),
        .reason = reason_for(finding.kind),
        .message = (container.empty() ? "" : "Container " + container + ": ") + finding.message +
                   ' ' + finding.remedy};
    event.pod.uid = uid;
    return post_warning(event, in.node_name(), api);
  }

  EventQueue queue_;
};

}  // namespace

std::unique_ptr<PublishTarget> make_event_target() { return std::make_unique<EventTarget>(); }

}  // namespace berth::publish
