#include "agent/allocate/policy_answers.h"

#include "agent/allocate/context.h"
#include "base/status.h"

namespace berth::allocate {

absl::StatusOr<std::vector<qrm::PluginHint>> PolicyAnswers::hints(
    const qrm::PluginRequest& request) {
  ASSIGN_OR_RETURN(PolicyReply reply, answer_to(request, std::nullopt));
  return std::move(reply.hints);
}

absl::StatusOr<qrm::PluginAllocation> PolicyAnswers::allocate(const qrm::PluginRequest& request,
                                                              const qrm::PluginHint& hint) {
  ASSIGN_OR_RETURN(PolicyReply reply, answer_to(request, hint));
  return std::move(reply.allocation);
}

absl::StatusOr<PolicyReply> PolicyAnswers::answer_to(const qrm::PluginRequest& request,
                                                     std::optional<qrm::PluginHint> hint) {
  const auto answer = answers_.find(call_of(request.resource, hint));
  if (answer != answers_.end()) return answer->second;
  if (!question_)
    question_ = {.resource = request.resource,
                 .pod = request.pod,
                 .free_cpus = request.free_cpus,
                 .hint = std::move(hint)};
  return absl::UnavailableError("it has yet to be asked");
}

void PolicyAnswers::ask(Context& context, TimePoint deadline) {
  question_->ticket = context.new_ticket();
  question_->deadline = std::min(deadline, context.now + context.policy_timeout());
  // Before the call: an Allocate that times out may still have had its effect.
  if (question_->hint)
    context.known_to_policies.insert({question_->resource, question_->pod.ref.uid});
  context.emit(*question_);
  context.wake_at(question_->deadline);
}

void PolicyAnswers::take(const PolicyAnswered& answer) {
  if (question_ && question_->ticket == answer.ticket) close_question(answer.reply);
}

bool PolicyAnswers::is_waiting(Context& context) {
  if (question_ && context.is_due(question_->deadline))
    close_question(absl::DeadlineExceededError(
        std::string(question_->hint ? "Allocate" : "GetTopologyHints") + " took more than " +
        format_duration(context.policy_timeout())));
  return question_.has_value();
}

void PolicyAnswers::close_question(absl::StatusOr<PolicyReply> reply) {
  answers_[call_of(question_->resource, question_->hint)] = std::move(reply);
  question_.reset();
}

void PolicyAnswers::forget_answers() {
  std::erase_if(answers_, [](const auto& answer) {
    return !absl::IsDeadlineExceeded(answer.second.status());
  });
}

}  // namespace berth::allocate
