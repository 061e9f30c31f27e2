#include <fmt/format.h>

#include "base/os/files.h"
#include "base/status.h"
#include "cli/commands.h"
#include "cli/terminal.h"

namespace berth::cli {

Outcome config_check(const Arguments& arguments) {
  // A file that cannot be read at all is neither good nor bad.
  RETURN_IF_ERROR(read_file(arguments.path).status());
  const ConfigSource source = arguments.with_environment
                                  ? ConfigSource::from_process(arguments.path, {})
                                  : ConfigSource{.file = arguments.path};
  const auto config = source.load();
  if (const absl::Status status =
          config.ok() ? with_context(config->check_for_agent(), arguments.path) : config.status();
      !status.ok()) {
    note(message_of(status));
    return Answer::kBad;
  }
  const std::vector<qrm::DeadEntry> dead = qrm::find_dead_entries(config->policies);
  for (const qrm::DeadEntry& entry : dead)
    note(fmt::format("{}:{}: {}", arguments.path, entry.line, entry.why));
  if (!dead.empty()) return Answer::kBad;
  // No mistake: the mode may come from the environment, and lowering it must not take other edits.
  for (const qrm::DeadEntry& entry : config->sections_above_mode())
    note(fmt::format("{}:{}: {}", arguments.path, entry.line, entry.why));
  RETURN_IF_ERROR(print(arguments.path + " is valid\n"));
  return Answer::kFine;
}

}  // namespace berth::cli
