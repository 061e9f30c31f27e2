#include "base/status.h"
#include "cli/commands.h"
#include "cli/terminal.h"

namespace berth::cli {

Outcome generate(const Arguments& arguments) {
  const std::map<std::string, std::string (*)(const Commands&)> writers = {
      {"man", man_page},
      {"bash", bash_completion},
      {"zsh", zsh_completion},
      {"fish", fish_completion},
      {"config", [](const Commands&) { return commented_config(); }}};
  RETURN_IF_ERROR(print(writers.at(arguments.path)(arguments.commands)));
  return Answer::kFine;
}

}  // namespace berth::cli
