#include "agent/reconcile/reconciler.h"

#include <fmt/format.h>

#include <algorithm>

#include "agent/reconcile/gpu_inventory.h"
#include "agent/reconcile/join.h"
#include "agent/reconcile/pod_marks.h"
#include "agent/reconcile/preview.h"
#include "base/status.h"
#include "base/text.h"

namespace berth {
namespace {

std::string pending_key(const Check& check, const Finding& finding) {
  return fmt::format("{}\n{}\n{}\n{}", check.kind, check.pending_for.count(), finding.subject.str(),
                     finding.instance);
}

}  // namespace

std::vector<SourceState> Reconciler::step(const Event& event, TimePoint now) {
  std::vector<SourceState> changed_sources;
  TimePoint since = now;
  if (const auto* observation = std::get_if<Observation>(&event)) {
    observe(*observation, now, changed_sources);
    since = observation->began;
  } else if (const auto* on = std::get_if<SwitchedOn>(&event)) {
    sources_[on->source] = {.state = {.source = on->source, .error = "not read yet"},
                            .valid_for = on->valid_for,
                            .last_answer = now};
  } else if (const auto* off = std::get_if<SwitchedOff>(&event)) {
    sources_.erase(off->source);
    replace_reading(off->source, {});
  } else if (const auto* settings = std::get_if<ReconcileSettings>(&event)) {
    settings_ = *settings;
    pods_outdated_ = true;
  }
  expire(now, changed_sources);
  const auto has_ended = [&](const Silence& silence) { return silence.ends_at <= now; };
  pods_outdated_ |= std::erase_if(settings_.report.silences, has_ended) > 0;
  findings_outdated_ |= std::ranges::any_of(pending_, [&](const auto& entry) {
    return !entry.second.firing && has_lasted(entry.second);
  });
  rebuild(since);
  return changed_sources;
}

void Reconciler::observe(const Observation& observation, TimePoint now,
                         std::vector<SourceState>& changed_sources) {
  Tracked& source = sources_[observation.source];
  source.state.source = observation.source;
  source.valid_for = observation.valid_for;
  source.last_answer = now;
  source.overdue = false;
  ++source.state.reads;
  source.state.failures += observation.status.ok() ? 0 : 1;
  if (has_reading(observation.readings, observation.source)) {
    if (!observation.is_partial) source.state.last_good = observation.began;
    replace_reading(observation.source, observation.readings);
  }
  if (observation.source == Source::kHardware) free_memory_ = observation.free_memory;
  set_status(source, observation.status, changed_sources);
}

void Reconciler::set_status(Tracked& source, const absl::Status& status,
                            std::vector<SourceState>& changed_sources) {
  const bool flipped = source.state.up != status.ok();
  source.state.up = status.ok();
  source.state.error = printable(message_of(status));
  if (status.ok()) source.reported.clear();
  if (status.ok() ? flipped : source.reported.insert(status.code()).second)
    changed_sources.push_back(source.state);
  // Whether the runtime's reading is current decides what becomes of unconfirmed pods.
  pods_outdated_ |= flipped && source.state.source == Source::kRuntime;
}

void Reconciler::replace_reading(Source source, const Readings& from) {
  for_each_source([&](Source candidate, std::string_view /*name*/, auto member) {
    auto& kept = readings_.*member;
    const auto& offered = from.*member;
    if (candidate != source || kept == offered) return;
    // Kept even when equal: the provider may offer this pointer again, which is cheaper to compare.
    const bool changed = !kept || !offered || *kept != *offered;
    kept = offered;
    topology_outdated_ |= changed && describes_machine(source);
    pods_outdated_ |= changed && describes_pods(source);
    findings_outdated_ |= changed;
  });
}

void Reconciler::expire(TimePoint now, std::vector<SourceState>& changed_sources) {
  for (auto& [id, source] : sources_) {
    if (!source.overdue && now > source.last_answer + source.valid_for) {
      source.overdue = true;
      set_status(source,
                 absl::DeadlineExceededError("no answer for " + format_duration(source.valid_for)),
                 changed_sources);
    }
    // An old topology is still the best that there is.
    if (!source.state.up && id != Source::kHardware && source.state.last_good &&
        now >= *source.state.last_good + settings_.max_staleness) {
      replace_reading(id, {});
    }
  }
}

bool Reconciler::has_confirmed(Source source, const PendingFinding& finding) const {
  const auto tracked = sources_.find(source);
  return tracked != sources_.end() &&
         tracked->second.state.last_good >= finding.since + finding.check->pending_for;
}

// Time alone proves nothing: each of the check's sources must still show the finding in a reading
// made after pending_for has passed.
bool Reconciler::has_lasted(const PendingFinding& finding) const {
  return std::ranges::all_of(finding.check->sources,
                             [&](Source source) { return has_confirmed(source, finding); });
}

Reconciler::PendingFinding Reconciler::continue_pending(const std::string& key, const Check& check,
                                                        const std::string& uid,
                                                        TimePoint since) const {
  const auto running = pending_.find(key);
  // A pod recreated under its name starts afresh, but learning or losing a UID changes nothing.
  if (running == pending_.end() ||
      (!uid.empty() && !running->second.uid.empty() && uid != running->second.uid)) {
    return {.since = since, .check = &check, .uid = uid};
  }
  PendingFinding finding = running->second;
  if (!uid.empty()) finding.uid = uid;
  finding.firing = finding.firing || has_lasted(finding);
  return finding;
}

void Reconciler::remember_allocatable(const NodeView& view) {
  if (!view.allocatable) return;
  DeviceIds ids(view.allocatable_devices.size());
  for (const DeviceRef& device : view.allocatable_devices) ids.emplace(device.resource, device.id);
  for (const DeviceRef& device : view.dra_devices) ids.emplace(device.resource, device.id);
  for_each_container(view, [&](const PodView&, const ContainerView& container) {
    for (const DeviceRef& device : container.devices) {
      ids.insert(once_allocatable_.extract({device.resource, device.id}));
    }
  });
  once_allocatable_ = std::move(ids);
}

Reconciler::CheckResults Reconciler::run_checks(const NodeView& view, TimePoint since) {
  CheckResults results;
  CheckInput input{.view = view,
                   .readings = readings_,
                   .settings = settings_.report,
                   .once_allocatable = once_allocatable_};
  std::map<std::string, PendingFinding> pending;
  for (const Check& check : all_checks()) {
    const auto missing = std::ranges::find_if(check.sources, [&](Source source) {
      // A runtime that knows none of the pods is not the kubelet's, so its reading proves nothing.
      return !has_reading(readings_, source) || (source == Source::kRuntime && knows_no_uid(view));
    });
    // Berth's own reports are absent when it enforces or advertises nothing. Their checks are then
    // skipped rather than unknown.
    if (missing != check.sources.end() && is_own_report(*missing)) continue;
    input.kind = check.kind;
    UnknownCheck unknown{.kind = check.kind};
    if (missing != check.sources.end())
      unknown.missing = name_of(*missing);
    else if (check.lacks != nullptr)
      unknown.missing = check.lacks(input);
    if (!unknown.missing.empty()) {
      unknown.is_inapplicable =
          std::ranges::count(check.sources, Source::kNvml) > 0 &&
          std::ranges::none_of(view.topology->devices, &Device::is_nvidia_gpu);
      if (std::ranges::count(results.unknown_checks, unknown) == 0)
        results.unknown_checks.push_back(unknown);
      continue;
    }
    for (Finding& finding : check.run(input)) {
      if (check.pending_for > Duration::zero() && !settings_.report_at_once) {
        const std::string key = pending_key(check, finding);
        pending[key] = continue_pending(key, check, finding.subject.pod.uid, since);
        if (!pending[key].firing) continue;
      }
      if (view.enforcement.mode == Mode::kDryRun && check.run == reported_by_allocator) {
        add_finding_of(check, finding, settings_.report, results.preview_findings);
        if (view.enforcement.is_shadow) continue;
      }
      add_finding_of(check, std::move(finding), settings_.report, results.findings);
    }
  }
  pending_ = std::move(pending);
  if (view.enforcement.mode == Mode::kDryRun) judge_dry_run(view, results);
  std::ranges::sort(results.findings);
  std::ranges::sort(results.preview_findings);
  return results;
}

// Beside a static kubelet the result is only a preview, so that it pages nobody.
void Reconciler::judge_dry_run(const NodeView& view, CheckResults& results) const {
  NodeView preview = would_be(view, readings_.placement->placements, readings_, settings_.report);
  for (Finding& finding : preview.findings) {
    results.preview_findings.push_back(finding);
    finding.message = "If the dry run were enforced: " + finding.message;
    if (!view.enforcement.is_shadow) results.findings.push_back(std::move(finding));
  }
}

void Reconciler::rebuild(TimePoint since) {
  if (std::exchange(topology_outdated_, false)) {
    // Views compare their topologies by address.
    Topology topology = with_gpus(readings_);
    if (!topology_ || topology != *topology_) {
      topology_ = std::make_shared<const Topology>(std::move(topology));
      pods_outdated_ = true;
    }
  }
  const bool findings_are_outdated = std::exchange(findings_outdated_, false);
  if (std::exchange(pods_outdated_, false)) {
    const auto runtime = sources_.find(Source::kRuntime);
    NodeView view = join(readings_, topology_, settings_.report,
                         runtime != sources_.end() && runtime->second.state.up);
    std::ranges::copy_if(settings_.report.silences, std::back_inserter(view.silences),
                         [](const Silence& one) { return one.until || !one.reason.empty(); });
    mark_pods(view_.get(), view.pods);
    remember_allocatable(view);
    CheckResults results = run_checks(view, since);
    set_view(std::move(view), std::move(results));
  } else if (findings_are_outdated) {
    CheckResults results = run_checks(*view_, since);
    if (results.findings != view_->findings ||
        results.preview_findings != view_->preview_findings ||
        results.unknown_checks != view_->unknown_checks)
      set_view(*view_, std::move(results));
  }
}

void Reconciler::set_view(NodeView view, CheckResults results) {
  view.findings = std::move(results.findings);
  view.preview_findings = std::move(results.preview_findings);
  view.unknown_checks = std::move(results.unknown_checks);
  if (view_) {
    view.revision = view_->revision;
    if (view == *view_) return;
  }
  ++view.revision;
  view_ = std::make_shared<const NodeView>(std::move(view));
}

NodeState Reconciler::state(TimePoint now) const {
  NodeState state{.view = view_, .free_memory = free_memory_, .readings = readings_};
  state.has_pending_findings =
      std::ranges::any_of(pending_, [](const auto& entry) { return !entry.second.firing; });
  state.sources.reserve(sources_.size());
  for (const auto& [id, source] : sources_) {
    state.sources.push_back(source.state);
    if (id == Source::kKubelet) {
      state.ready = readings_.kubelet && source.state.last_good >= now - source.valid_for;
    }
  }
  return state;
}

TimePoint Reconciler::next_deadline(TimePoint now) const {
  TimePoint next = TimePoint::max();
  for (const auto& [id, source] : sources_) {
    const TimePoint good = source.state.last_good.value_or(source.last_answer);
    for (const TimePoint deadline : {source.last_answer + source.valid_for, good + source.valid_for,
                                     good + settings_.max_staleness}) {
      if (deadline > now) next = std::min(next, deadline);
    }
  }
  return next;
}

std::optional<TimePoint> Reconciler::confirmation_due(Source source) const {
  std::optional<TimePoint> due;
  for (const auto& [key, finding] : pending_) {
    if (finding.firing || std::ranges::count(finding.check->sources, source) == 0 ||
        has_confirmed(source, finding))
      continue;
    due = std::min(due.value_or(TimePoint::max()), finding.since + finding.check->pending_for);
  }
  return due;
}

Reconciler::Reconciler(ReconcileSettings settings, const Readings& readings, TimePoint now)
    : settings_(std::move(settings)) {
  std::vector<SourceState> ignored;
  for_each_source([&](Source source, std::string_view /*name*/, auto member) {
    if (readings.*member)
      observe({.source = source, .began = now, .readings = readings}, now, ignored);
  });
  rebuild(now);
}

NodeState reconcile_once(const Readings& readings, const ReportSettings& report, TimePoint now) {
  return Reconciler({.report = report, .report_at_once = true}, readings, now).state(now);
}

}  // namespace berth
