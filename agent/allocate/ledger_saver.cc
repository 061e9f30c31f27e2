#include "agent/allocate/ledger_saver.h"

#include "base/status.h"

namespace berth::allocate {
namespace {

using namespace std::chrono_literals;

}  // namespace

void LedgerSaver::advance(Context& context) {
  const std::uint64_t version = context.ledger->version();
  if (has_tried(version))
    behind_since_.reset();
  else if (!behind_since_)
    behind_since_ = context.now;

  if (writing_) {
    if (context.is_due(writing_->began + 5s)) report_slow_disk();
  } else if (version != saved_version_ && (!has_tried(version) || context.is_due(retry_at_))) {
    start_write(context);
  }
}

void LedgerSaver::flush(Context& context) {
  if (context.ledger->version() != (writing_ ? writing_->version : saved_version_))
    start_write(context);
}

void LedgerSaver::start_write(Context& context) {
  writing_ = {
      .ticket = context.new_ticket(), .version = context.ledger->version(), .began = context.now};
  context.emit(
      SaveLedger{.ticket = writing_->ticket,
                 .ledger = std::make_shared<const PlacementReading>(context.ledger->to_save())});
}

void LedgerSaver::take(const Context& context, const LedgerSaved& saved) {
  if (!writing_ || writing_->ticket != saved.ticket) return;
  tried_version_ = std::exchange(writing_, std::nullopt)->version;
  if (saved.status.ok()) saved_version_ = tried_version_;
  retry_at_ = context.now + 1s;
  if (!saved.status.ok() || saved_version_ == context.ledger->version())
    error_ = message_of(saved.status);
}

bool LedgerSaver::has_caught_up(Context& context) {
  return !behind_since_ || context.is_due(*behind_since_ + kLongestWait);
}

void LedgerSaver::report_slow_disk() {
  if (error_.empty()) error_ = "the disk of state_dir is too slow";
}

std::optional<Finding> LedgerSaver::finding() const {
  if (error_.empty()) return std::nullopt;
  return Finding{.kind = "ledger_unsaved",
                 .message = "The latest placements are not on the disk: " + error_,
                 .remedy =
                     "Free or mend the disk of state_dir. Berth keeps trying, and would "
                     "rebuild the ledger after a crash."};
}

}  // namespace berth::allocate
