#include "agent/history/events.h"

#include <fmt/format.h>

#include "base/text.h"

namespace berth::history {

v1::Event make_event(std::string_view type, const ContainerRef& subject,
                     const std::string& detail) {
  v1::Event event;
  event.set_type(std::string(type));
  event.set_namespace_(subject.pod.namespace_name);
  event.set_pod(subject.pod.name);
  event.set_pod_uid(subject.pod.uid);
  event.set_container(subject.name);
  event.set_detail(printable(detail));
  return event;
}

v1::Event to_event(const ViewChange& change) {
  v1::Event event = make_event(change.type, change.subject, change.detail);
  event.set_cpus(change.cpus.str());
  event.mutable_devices()->Add(change.device_names.begin(), change.device_names.end());
  event.set_kind(change.kind);
  if (change.severity) event.set_severity(std::string(name_of(*change.severity)));
  event.set_cause(std::string(change.cause));
  return event;
}

v1::Event to_event(const AuditEntry& entry) {
  v1::Event event = make_event(entry.type, entry.container,
                               fmt::format("{}from {} to {}, since {}",
                                           entry.pool.empty() ? "" : "pool " + entry.pool + ": ",
                                           entry.old_value, entry.new_value, entry.cause));
  event.set_pool(entry.pool);
  event.set_old_value(entry.old_value);
  event.set_new_value(entry.new_value);
  event.set_cause(printable(entry.cause));
  return event;
}

std::string subject_key(const v1::Event& event) {
  return fmt::format("{}/{}/{} {} {}", event.namespace_(), event.pod(), event.container(),
                     event.kind(), event.severity());
}

std::string subject_key(const Finding& finding) {
  return subject_key(
      to_event({.subject = finding.subject, .kind = finding.kind, .severity = finding.severity}));
}

}  // namespace berth::history
