#pragma once

#include <map>

#include "agent/allocate/release_command.h"

namespace berth::allocate {

// `berth resume`: removes the release marker, and has released pods placed again.
class ResumeCommand {
 public:
  void begin(Context& context, ReleaseCommand& release, Resume call);
  void take(Context& context, const StateDirSynced& state_dir);

 private:
  struct Call {
    ReplyTo<absl::StatusOr<ResumeResult>> reply;
    ResumeResult result;
  };

  std::map<Ticket, Call> calls_;
};

}  // namespace berth::allocate
