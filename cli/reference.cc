#include "cli/reference.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>

#include "base/text.h"
#include "config/config_source.h"
#include "model/version.h"

namespace berth::cli {
namespace {

std::string escaped(std::string_view text, const std::map<char, std::string_view>& escapes) {
  std::string result;
  for (const char c : text) {
    const auto found = escapes.find(c);
    result += found == escapes.end() ? std::string_view(&c, 1) : found->second;
  }
  return result;
}

std::string roff(std::string_view text) { return escaped(text, {{'-', "\\-"}, {'\\', "\\e"}}); }

// For a description between single quotes.
std::string in_shell(std::string_view text) {
  return escaped(text, {{'\'', "'\\''"}, {'[', "("}, {']', ")"}, {':', ","}});
}

std::string commented(std::string_view text) {
  constexpr std::size_t kWidth = 96;
  std::string lines;
  std::string line = "##";
  for (const std::string_view word : words(text)) {
    if (line.size() + word.size() >= kWidth) lines += std::exchange(line, "##") + '\n';
    line += ' ' + std::string(word);
  }
  return lines + line + '\n';
}

std::string subcommand_names(const CommandHelp& command) {
  std::string names;
  for (const auto& [name, help] : command.subcommands) names += (names.empty() ? "" : " ") + name;
  return names;
}

}  // namespace

std::string man_page(const Commands& commands) {
  std::string page = fmt::format(R"(.TH BERTH 1 "" "berth {}" "User Commands"
.SH NAME
berth \- show, check and enforce where containers run on a Kubernetes node
.SH SYNOPSIS
.B berth
.I COMMAND
.RI [ OPTIONS ]
.SH DESCRIPTION
Berth joins what the kubelet promised, what the hardware is like and what the kernel enforces.
It serves the result over gRPC and as Prometheus metrics, and can place containers itself.
By default it changes nothing.
.SH COMMANDS
)",
                                 kVersion);
  for (const CommandHelp& command : commands) {
    if (command.subcommands.empty())
      page += fmt::format(".SS berth {}\n{}.\n", command.name, roff(command.help));
    for (const auto& [name, help] : command.subcommands)
      page += fmt::format(".SS berth {} {}\n{}.\n", command.name, name, roff(help));
    for (const OptionHelp& option : command.options) {
      page += fmt::format(".TP\n\\fB{}{}\\fR",
                          roff(option.short_name + (option.short_name.empty() ? "" : ", ")),
                          roff(option.name));
      if (option.is_flag() && !option.value.empty()) page += " \\fI" + roff(option.value) + "\\fR";
      page += "\n\\&" + roff(option.help) + '\n';
    }
  }
  return page + fmt::format(R"(.SH ENVIRONMENT
Each option of \fBberth run\fR is also a variable and a key of the config file:
\fB\-\-poll\-interval\fR, \fBBERTH_POLL_INTERVAL\fR, \fBpoll_interval\fR.
An option beats the environment, which beats the file.
.SH FILES
.TP
.I {}
The config. It is reloaded when it changes, and on SIGHUP.
.TP
.I /var/lib/berth
The agent's sockets, its ledger and its history.
.SH EXIT STATUS
0 if all is fine, 1 if the answer is bad, and 2 if there is no answer.
)",
                            kDefaultConfigFile);
}

std::string bash_completion(const Commands& commands) {
  std::string names;
  std::string choices;
  std::string options;
  for (const CommandHelp& command : commands) {
    names += command.name + ' ';
    std::string flags;
    for (const OptionHelp& option : command.options) {
      if (option.is_flag()) flags += option.name + ' ';
      if (option.choices.empty()) continue;
      const std::string before =
          !option.is_flag()
              ? command.name
              : option.name + (option.short_name.empty()
                                   ? ""
                                   : "\" | \"" + command.name + ' ' + option.short_name);
      choices += fmt::format("    \"{} {}\") words='{}' ;;\n", command.name, before,
                             fmt::join(option.choices, " "));
    }
    if (!command.subcommands.empty())
      choices +=
          fmt::format("    \"{0} {0}\") words='{1}' ;;\n", command.name, subcommand_names(command));
    options += fmt::format("    {}) flags='{}--help' ;;\n", command.name, flags);
  }
  return fmt::format(R"sh(# shellcheck shell=bash
_berth() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} words='' flags='--help --version'
  case ${{COMP_WORDS[1]}} in
{}  esac
  case "${{COMP_WORDS[1]}} ${{COMP_WORDS[COMP_CWORD - 1]}}" in
{}  esac
  [ "$COMP_CWORD" -gt 1 ] || words='{}'
  [[ $word != -* ]] || words=$flags
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}}
complete -o default -F _berth berth
)sh",
                     options, choices, trim(names));
}

std::string zsh_completion(const Commands& commands) {
  std::string names;
  std::string cases;
  for (const CommandHelp& command : commands) {
    names += fmt::format("    '{}:{}'\n", command.name, in_shell(command.help));
    cases += fmt::format("  {}) _arguments --help", command.name);
    if (!command.subcommands.empty())
      cases += fmt::format(" ':command:({})'", subcommand_names(command));
    for (const OptionHelp& option : command.options) {
      const std::string value = option.choices.empty()
                                    ? ":value:_files"
                                    : fmt::format(":value:({})", fmt::join(option.choices, " "));
      for (const std::string& name : {option.name, option.short_name}) {
        if (name.empty()) continue;
        cases += option.is_flag() ? fmt::format(" \\\n    '*{}[{}]{}'", name, in_shell(option.help),
                                                option.value.empty() ? "" : value)
                                  : fmt::format(" \\\n    '*{}'", value);
      }
    }
    cases += " ;;\n";
  }
  return fmt::format(R"(#compdef berth
if ((CURRENT == 2)); then
  local -a names=(
{}  )
  _describe command names
  return
fi
shift words
((CURRENT--))
case $words[1] in
{}esac
)",
                     names, cases);
}

std::string fish_completion(const Commands& commands) {
  std::string lines;
  for (const CommandHelp& command : commands) {
    lines += fmt::format("complete -c berth -f -n __fish_use_subcommand -a {} -d '{}'\n",
                         command.name, in_shell(command.help));
    const std::string start =
        "complete -c berth -n '__fish_seen_subcommand_from " + command.name + '\'';
    if (!command.subcommands.empty()) lines += start + " -a '" + subcommand_names(command) + "'\n";
    for (const OptionHelp& option : command.options) {
      if (!option.is_flag() && option.choices.empty()) continue;
      lines += start;
      if (option.is_flag())
        lines += " -l " + option.name.substr(2) + (option.value.empty() ? "" : " -r");
      if (!option.short_name.empty()) lines += " -s " + option.short_name.substr(1);
      if (!option.choices.empty())
        lines += fmt::format(" -f -a '{}'", fmt::join(option.choices, " "));
      lines += " -d '" + in_shell(option.help) + "'\n";
    }
  }
  return lines;
}

std::string commented_config() {
  std::string text = commented(
      "Berth's config. Each setting is shown with its default: remove the # to change it. The "
      "agent reloads this file when it changes, and `berth config check FILE` finds mistakes.");
  for (const Setting& setting : all_settings()) {
    std::string value(setting.default_value);
    if (setting.is_list) value = value.empty() ? "[]" : fmt::format("['{}']", value);
    text += '\n' +
            commented(fmt::format("{} ({}){}.", setting.help, setting.type,
                                  setting.needs_restart ? ". Needs a restart" : "")) +
            fmt::format("#{}: {}\n", setting.key, value.empty() ? "''" : value);
  }
  return text + R"(
## The rest are examples, and empty by default. Findings to hide:
#silence:
#  - {kind: split_core, namespace: 'batch|ci', reason: Nobody waits for these, until: 2030-01-01}

## Severities in place of the findings' own:
#severity:
#  gpu_throttled: info

## What decides where containers go, in the modes dry-run and enforce:
#policies:
#  - policy: closest

## The resources to offer as a device plugin, where no other plugin offers the same GPUs:
#devices:
#  - {name: example.com/gpu, vendor: nvidia}

## Model profiles to report on, as metrics and labels:
#profiles:
#  - {name: llama-70b, product: H100|H200, count: 4, link: nvlink}
)";
}

}  // namespace berth::cli
