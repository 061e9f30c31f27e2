#include "agent/allocate/resume_command.h"

#include "agent/allocate/pod_release.h"
#include "base/text.h"

namespace berth::allocate {

void ResumeCommand::begin(Context& context, ReleaseCommand& release, Resume call) {
  constexpr std::size_t kMostCalls = 8;
  if (release.has_callers() || calls_.size() == kMostCalls) {
    context.reply(call.reply, absl::UnavailableError("a release or a resume is under way"));
    return;
  }
  ResumeResult result;
  if (context.is_enforcing()) result.pods = resume_pods(*context.ledger, call.pod);
  if (call.pod) {
    const std::string why = context.is_enforcing() ? excerpt(call.pod->str()) + " is not released"
                                                   : "Berth is not enforcing on this node";
    context.reply(call.reply, result.pods.empty() ? absl::FailedPreconditionError(why)
                                                  : absl::StatusOr<ResumeResult>(result));
    return;
  }
  result.node = release.wants_marker();
  release.forget_marker();
  const Ticket ticket = context.new_ticket();
  calls_[ticket] = {.reply = std::move(call.reply), .result = std::move(result)};
  context.emit(SyncStateDir{.ticket = ticket,
                            .lock = SyncStateDir::Lock::kAsItIs,
                            .unmark_released = true,
                            .forget_released_pods = !context.is_enforcing()});
}

void ResumeCommand::take(Context& context, const StateDirSynced& state_dir) {
  auto call = calls_.extract(state_dir.ticket);
  if (!call) return;
  auto& [reply, result] = call.mapped();
  result.node = result.node || state_dir.was_released;
  absl::Status status = state_dir.status;
  status.Update(state_dir.marking);
  context.reply(reply, status.ok() ? absl::StatusOr<ResumeResult>(std::move(result)) : status);
}

}  // namespace berth::allocate
