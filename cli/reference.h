#pragma once

// What packages ship about the command line and the settings, made from their declarations.

#include <map>
#include <string>
#include <vector>

namespace berth::cli {

struct OptionHelp {
  std::string name;  // "--socket", or "DIR" if it is positional.
  std::string short_name;
  std::string value;  // Empty for a switch.
  std::vector<std::string> choices;
  std::string help;

  [[nodiscard]] bool is_flag() const { return name.starts_with('-'); }
};

struct CommandHelp {
  std::string name;
  std::string help;
  std::map<std::string, std::string> subcommands;  // Each one's help: "check" of "config check".
  std::vector<OptionHelp> options;
};

using Commands = std::vector<CommandHelp>;

std::string man_page(const Commands& commands);
std::string bash_completion(const Commands& commands);
std::string zsh_completion(const Commands& commands);
std::string fish_completion(const Commands& commands);
// Every line is a comment, so that a later release's defaults apply.
std::string commented_config();

}  // namespace berth::cli
