#pragma once

// The events of the history.

#include "agent/reconcile/change_tracker.h"
#include "protos/berth.pb.h"

namespace berth::history {

// The types beside those of a ViewChange and an AuditEntry.
inline constexpr std::string_view kRefused = "refused";
inline constexpr std::string_view kStarted = "started";
inline constexpr std::string_view kStopped = "stopped";
inline constexpr std::string_view kGap = "gap";

// None of these has a time or a revision yet.
v1::Event make_event(std::string_view type, const ContainerRef& subject, const std::string& detail);
v1::Event to_event(const ViewChange& change);
v1::Event to_event(const AuditEntry& entry);

// The same for an assignment or a finding and for its end. It leaves out the pod's UID, which may
// be learnt in between.
std::string subject_key(const v1::Event& event);
std::string subject_key(const Finding& finding);

}  // namespace berth::history
