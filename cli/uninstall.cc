#include <atomic>
#include <csignal>

#include "agent/daemon/removal.h"
#include "agent/publish/fleet_removal.h"
#include "agent/publish/pacing.h"
#include "base/http/server.h"
#include "base/os/signals.h"
#include "base/os/waiter.h"
#include "base/status.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "render/text.h"

namespace berth::cli {
namespace {

using namespace std::chrono_literals;

// Prints the outcome, and returns whether another try could do more.
absl::StatusOr<bool> report(const Removal& removal) {
  std::string text = render::unreleased(removal.containers);
  if (const int released = removal.containers.released_size(); released > 0)
    text += "Released " + count_of(released, "container") + ".\n";
  if (const int restored = removal.containers.interrupts_size(); restored > 0)
    text += "Restored the masks of " + count_of(restored, "interrupt") + ".\n";
  for (const std::string& failure : removal.failures) text += "Left: " + failure + '\n';
  const bool unfinished = !removal.failures.empty() || !removal.containers.failed().empty();
  RETURN_IF_ERROR(print(text + (unfinished ? "Run this again to remove what is left.\n"
                                           : "Berth is removed from this node.\n")));
  return unfinished;
}

// For a pod of a DaemonSet, which must not exit, and tells by its readiness that it is done.
Outcome remove_and_stay(const Config& config, const Signals& signals) {
  std::atomic<bool> done = false;
  std::unique_ptr<HttpServer> probes;
  if (config.listen) {
    const auto answer = [&](std::string_view path) {
      return path == "/healthz" || done ? HttpReply{.body = "ok\n"}
                                        : HttpReply{.status = 503, .body = "still removing\n"};
    };
    ASSIGN_OR_RETURN(probes, HttpServer::start(config.listen->host, config.listen->port, answer));
  }
  int tries = 0;
  for (const Waiter waiter; signals.next().value_or(SIGHUP) == SIGHUP;) {
    if (!done) {
      const auto removal = remove_from_node(config);
      if (!removal.ok()) note(message_of(removal.status()));
      done = removal.ok() && !report(*removal).value_or(true);
    }
    waiter.wait_until(
        Clock::now() + (done ? 1h : publish::backoff(++tries, 5s, publish::random_share())),
        {signals.descriptor()});
  }
  return done ? Answer::kFine : Answer::kBad;
}

}  // namespace

Outcome uninstall(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Config config, arguments.config_source().load());
  if (!arguments.daemon_set.empty()) {
    const absl::Status status = publish::uninstall_daemon_set(arguments.daemon_set, config, 4min);
    if (absl::IsDeadlineExceeded(status)) {
      note(message_of(status));
      return Answer::kBad;
    }
    RETURN_IF_ERROR(status);
    RETURN_IF_ERROR(print("Berth is removed from every node of " + arguments.daemon_set + ".\n"));
    return Answer::kFine;
  }
  if (arguments.stay) return remove_and_stay(config, Signals());
  ASSIGN_OR_RETURN(const Removal removal, remove_from_node(config));
  ASSIGN_OR_RETURN(const bool unfinished, report(removal));
  return unfinished || !removal.containers.to_restart().empty() ? Answer::kBad : Answer::kFine;
}

}  // namespace berth::cli
