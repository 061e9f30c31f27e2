// The command line: which commands there are, and which flags each takes.

#include <CLI/CLI.hpp>

#include <algorithm>
#include <set>
#include <variant>

#include "agent/plan/kubelet_model.h"
#include "base/os/files.h"
#include "base/os/process_setup.h"
#include "base/status.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/commit.h"
#include "cli/terminal.h"
#include "model/version.h"

namespace berth::cli {
namespace {

constexpr int kCouldNotAnswer = 2;

using Keys = std::vector<std::string_view>;

using Forms = std::vector<std::string>;

void describe_options(const CLI::App& command, std::vector<OptionHelp>& options) {
  for (const CLI::Option* option : command.get_options()) {
    if (option->get_group().empty() || option == command.get_help_ptr()) continue;
    OptionHelp& help = options.emplace_back(
        OptionHelp{.name = option->get_name(), .help = option->get_description()});
    if (!option->get_snames().empty()) help.short_name = '-' + option->get_snames().front();
    if (option->get_items_expected_min() == 0) continue;
    // Choices are written "TEXT:{a,b}" by CLI11, and "a|b" by a setting.
    help.value = option->get_type_name();
    if (const std::size_t brace = help.value.find('{'); brace != std::string::npos) {
      help.value = help.value.substr(brace + 1, help.value.size() - brace - 2);
      std::ranges::replace(help.value, ',', '|');
    }
    if (help.value.find('|') == std::string::npos) continue;
    for (const std::string_view choice : split(help.value, '|')) help.choices.emplace_back(choice);
  }
}

Commands describe_commands(const CLI::App& program) {
  Commands commands;
  for (const CLI::App* command : program.get_subcommands({})) {
    if (command->get_group().empty()) continue;
    CommandHelp& help = commands.emplace_back(
        CommandHelp{.name = command->get_name(), .help = command->get_description()});
    // Those without a name are groups of options.
    for (const CLI::App* inner : command->get_subcommands({})) {
      describe_options(*inner, help.options);
      if (!inner->get_name().empty())
        help.subcommands[inner->get_name()] = inner->get_description();
    }
    describe_options(*command, help.options);
    // Subcommands share most of their options.
    std::set<std::string> seen;
    std::erase_if(help.options,
                  [&](const OptionHelp& option) { return !seen.insert(option.name).second; });
  }
  return commands;
}

bool is_kubectl_plugin(const char* program) { return base_name(program) == "kubectl-berth"; }

using Command = Outcome (*)(const Arguments&);

struct Invocation {
  Command command = nullptr;
  Arguments arguments;
};

class CommandLine {
 public:
  CommandLine(int argc, char** argv) : words_(argv + 1, argv + argc) {
    if (is_kubectl_plugin(argv[0]) && words_ != Forms{"--version"})
      words_.insert(words_.begin(), "fleet");
    app_.set_version_flag("--version", std::string("berth ") + kVersion + " (" + kCommit + ')');
    app_.require_subcommand(0, 1);
    app_.footer("Exit status: 0 fine; 1 the answer is bad; 2 could not answer.");

    add_settings(add(app_, "run", "Run the agent", run), {});
    add_reader(add(app_, "status", "Show who holds which CPUs, memory and devices", status),
               {"table", "json", "html"});
    add_reader(add_fail_on(
        add(app_, "check", "List what is misplaced; exit 1 on a warning or error", check)));
    add_reader(add(app_, "topology", "Show the sockets, NUMA nodes and devices", topology));
    add_plan(add(app_, "plan",
                 "Say whether pods would fit, where, and why not; exit 1 if one is refused", plan));
    CLI::App& models =
        add(app_, "profiles",
            "Say which model profiles the node can run; exit 1 if none can run now", profiles);
    models.add_option("FILE", arguments_.path,
                      "A list of profiles, or a NIM model manifest. By default, the config's");
    add_reader(models);
    CLI::App& why = add(app_, "explain", "Say why a pod's containers are where they are", explain);
    why.add_option("NAMESPACE/POD", arguments_.path, "Or only its name, or the name's beginning")
        ->required();
    why.add_option("-n,--namespace", arguments_.namespace_name,
                   "The pod's namespace. By default, any");
    add_reader(why);
    CLI::App& listen = add(app_, "noise", "Measure what disturbs exclusive CPUs", noise);
    listen.add_option("NAMESPACE/POD", arguments_.path, "By default, all that have some");
    listen.add_option("--for", arguments_.length, "How long to measure [5s]")
        ->type_name("duration");
    add_reader(listen);
    add_release(
        add(app_, "release", "Undo Berth's placements, and stop it from making more", release));
    CLI::App& redo = add(app_, "resume", "Let Berth place again after a release", resume);
    redo.add_option("NAMESPACE/POD", arguments_.path, "Only this pod");
    add_client(redo);
    add_uninstall(add(app_, "uninstall",
                      "Undo all that a stopped agent has done to the node and the cluster",
                      uninstall));
    add_whois(add(app_, "whois", "Name the pod behind a process, CPU or device", whois));
    add_client(add(app_, "watch", "Print each change as it happens", watch));
    add_history(
        add(app_, "history", "List past assignments, findings, refusals and moves", history));
    add_fleet(
        *app_.add_subcommand("fleet", "Answer for all nodes, through kubectl; also kubectl berth"));

    CLI::App& capture = add(app_, "snapshot", "Save the node, to be read with --from", snapshot);
    capture
        .add_option("DIR", arguments_.path,
                    "A new or empty folder, or - for an archive on standard output")
        ->required();
    add_settings(capture, {"kubelet_socket", "runtime_socket", "topology", "host_root"});

    CLI::App& show = add(app_, "demo", "Run the agent on a simulated GPU node", demo);
    show.add_flag("--once", arguments_.once, "Print the status and exit");
    show.add_flag("--full", arguments_.full, "Simulate 256 threads and 250 pods");
    add_settings(show, {"listen"});

    CLI::App& config =
        *app_.add_subcommand("config", "Work with config files")->require_subcommand(1);
    CLI::App& verify =
        add(config, "check", "Check a config file; exit 1 if it has mistakes", config_check);
    verify.add_option("FILE", arguments_.path)->required();
    verify
        .add_flag("--with-environment", arguments_.with_environment,
                  "Apply the BERTH_* variables too, as the agent does")
        ->envname("BERTH_WITH_ENVIRONMENT");

    add(app_, "generate", "Print the man page, a shell's completion, or a commented config",
        generate)
        .add_option("WHAT", arguments_.path, "What to print")
        ->required()
        ->check(CLI::IsMember({"man", "bash", "zsh", "fish", "config"}));

    CLI::App& child = *add(app_, "nvml-query", "The agent's own helper", nvml_query).group("");
    child.add_option("--library", arguments_.libraries);
    child.add_option("--expect", arguments_.expected_gpus);
  }

  // A command to run, or else the status to exit with.
  std::variant<Invocation, int> parse() {
    try {
      // CLI11 takes the words last first.
      app_.parse(std::vector(words_.rbegin(), words_.rend()));
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? 0 : kCouldNotAnswer;
    }
    if (command_ == nullptr) {
      std::cerr << app_.help();
      return kCouldNotAnswer;
    }
    if (command_ == generate) arguments_.commands = describe_commands(app_);
    return Invocation{command_, arguments_};
  }

 private:
  CLI::App& add(CLI::App& parent, const std::string& name, const std::string& help,
                Command command) {
    return *parent.add_subcommand(name, help)->callback([this, command] { command_ = command; });
  }

  // Every setting has a flag on every command that reads the config. Help shows those in `shown`,
  // or all if it is empty.
  void add_settings(CLI::App& command, const Keys& shown) {
    if (command.get_option_no_throw("--config") == nullptr) {
      command
          .add_option("--config", arguments_.config_file,
                      std::string("The config file [") + kDefaultConfigFile + ']')
          ->type_name("PATH");
    }
    // CLI11 takes 15 ms to add all flags to all commands, so hidden ones go only where they may be
    // used.
    const bool may_be_run = std::ranges::count(words_, command.get_name()) > 0;
    for (const Setting& setting : all_settings()) {
      const bool is_hidden = !shown.empty() && std::ranges::count(shown, setting.key) == 0;
      if (is_hidden && !may_be_run) continue;
      std::string help(setting.help);
      if (!setting.default_value.empty()) help += " [" + std::string(setting.default_value) + ']';
      const auto store = [this, &setting](const CLI::results_t& values) {
        arguments_.flags[std::string(setting.key)] = values;
        return true;
      };
      CLI::Option& option =
          *command.add_option(setting.flag(), store, help)->type_name(std::string(setting.type));
      option.multi_option_policy(setting.is_list ? CLI::MultiOptionPolicy::TakeAll
                                                 : CLI::MultiOptionPolicy::TakeLast);
      if (setting.type == "bool") option.expected(0, 1)->default_str("true");
      if (is_hidden) option.group("");
    }
  }

  void add_output(CLI::App& command, const Forms& forms = {"table", "json"}) {
    command.add_option("-o,--output", arguments_.output, "The form of the output [table]")
        ->check(CLI::IsMember(forms));
  }

  void add_client(CLI::App& command) {
    add_settings(command, {"socket"});
    add_output(command);
  }

  void add_reader(CLI::App& command, const Forms& forms = {"table", "json"}, Keys shown = {}) {
    shown.insert(shown.end(),
                 {"socket", "kubelet_socket", "runtime_socket", "topology", "host_root"});
    add_settings(command, shown);
    add_output(command, forms);
    command
        .add_option("--from", arguments_.from,
                    "Read a snapshot, not the node: a folder, an archive, or - for standard input")
        ->type_name("DIR")
        ->check([](const std::string& path) { return path.empty() ? "needs a folder" : ""; })
        ->excludes("--socket", "--kubelet-socket", "--runtime-socket", "--topology", "--host-root");
  }

  CLI::App& add_fail_on(CLI::App& command) {
    command
        .add_option("--fail-on", arguments_.fail_on,
                    "Exit 1 on a finding of this severity or a worse one [warning]")
        ->check(CLI::IsMember({"error", "warning", "info", "never"}, CLI::ignore_case));
    return command;
  }

  void add_history(CLI::App& command) {
    command.add_option("--since", arguments_.since, "From this time on: 12h, 03:00, or RFC 3339")
        ->type_name("TIME");
    command.add_option("--until", arguments_.until, "Up to this time")->type_name("TIME");
    command.add_option("--pod", arguments_.path, "Only of this pod")->type_name("NAMESPACE/POD");
    command.add_option("--cpu", arguments_.cpu, "Only assignments and releases of this CPU");
    command.add_option("--device", arguments_.device, "Only those of this device, by any id");
    add_settings(command, {"socket", "state_dir"});
    add_output(command);
  }

  // As with kubectl, these flags may come before or after the command's name.
  void add_fleet(CLI::App& fleet) {
    fleet.require_subcommand(1);
    const auto add_cluster_flags = [this](CLI::App& command) -> CLI::App& {
      command.add_option("-l,--selector", arguments_.selector, "Only the nodes with these labels");
      command.add_option("-n,--namespace", arguments_.namespace_name,
                         "The agents' namespace. By default, any");
      command.add_option("--context", arguments_.context, "The kubeconfig's context");
      command.add_option("--kubeconfig", arguments_.kubeconfig, "The kubeconfig")
          ->type_name("PATH");
      command
          .add_option("--node-timeout", arguments_.node_timeout,
                      "How long each node has to answer [10s]")
          ->type_name("duration");
      return command;
    };
    const auto add_question = [&](const char* name, const char* help, Command action) -> CLI::App& {
      CLI::App& command = add_cluster_flags(add(fleet, name, help, action));
      add_output(command);
      command
          .add_option("--config", arguments_.config_file,
                      "Judge by this config file, not as each agent does")
          ->type_name("PATH");
      command.add_option("--from", arguments_.from, "Read a folder of snapshots, not a cluster")
          ->type_name("DIR")
          ->check([](const std::string& path) { return path.empty() ? "needs a folder" : ""; });
      return command;
    };
    add_cluster_flags(fleet);
    add_question("status", "Show what is free on each node, and where one differs", fleet_status);
    add_fail_on(add_question("check", "List all nodes' findings; exit 1 on a warning or error",
                             fleet_check));
    add_question("plan", "Say which nodes would take pods; exit 1 if there is too little room",
                 fleet_plan)
        .add_option("PODS", arguments_.manifests, "Manifests in YAML or JSON; - is standard input")
        ->required();
    add_question("explain", "Find a pod's node, and say why its containers are where they are",
                 fleet_explain)
        .add_option("NAMESPACE/POD", arguments_.path, "Or its name, with -n for its namespace")
        ->required();
    add_cluster_flags(
        add(fleet, "snapshot", "Save all nodes, to be read with --from", fleet_snapshot))
        .add_option("DIR", arguments_.path, "A new or empty folder")
        ->required();
  }

  void add_plan(CLI::App& command) {
    command.add_option("PODS", arguments_.manifests,
                       "Manifests in YAML or JSON; - is standard input");
    const auto take_files = [this](const std::vector<std::string>& paths) {
      arguments_.policy_files = paths;
      if (paths.front() != "-") arguments_.config_file = paths.front();
    };
    command
        .add_option_function<std::vector<std::string>>(
            "--config", take_files,
            "Run this file's policies, not those in force; - is standard input")
        ->type_name("PATH")
        ->allow_extra_args(false);
    std::vector<std::string> names;
    for (const qrm::PolicyKind& kind : qrm::all_policies()) names.emplace_back(kind.name);
    command
        .add_option("--policy", arguments_.policies, "Run this built-in policy, with its defaults")
        ->check(CLI::IsMember(names))
        ->allow_extra_args(false);
    command.add_flag("--compare", arguments_.compare,
                     "Show two policies side by side, or one and what is in force");
    command
        .add_flag("--running", arguments_.running,
                  "In place of PODS, the running containers; exit 1 if one would be worse off")
        ->excludes("PODS", "--compare");
    for (const std::string_view flag : kubelet_flag_names()) {
      const std::string name(flag);
      command
          .add_option_function<std::string>(
              "--" + name,
              [this, name](const std::string& text) { arguments_.kubelet_flags[name] = text; })
          ->group("The kubelet's own flags, to override its config");
    }
    add_reader(command, {"table", "json"}, {"kubelet_version", "node_name", "node_labels"});
  }

  void add_release(CLI::App& command) {
    command.add_option("NAMESPACE/POD", arguments_.path, "Of this pod");
    command.add_flag("--all", arguments_.all, "Of every container");
    command.add_flag("--dry-run", arguments_.dry_run, "Only list what would be released");
    add_client(command);
  }

  void add_uninstall(CLI::App& command) {
    command
        .add_option("--daemon-set", arguments_.daemon_set,
                    "Have every pod of this DaemonSet do so, and wait for them")
        ->type_name("NAMESPACE/NAME");
    command.add_flag("--stay", arguments_.stay, "Keep trying, and then stay and answer /readyz")
        ->excludes("--daemon-set");
    add_settings(command, {"state_dir", "kubeconfig"});
  }

  void add_whois(CLI::App& command) {
    CLI::App& key = *command.add_option_group("What to look up")->require_option(1);
    key.add_option("--pid", arguments_.pid, "A process, by its PID on the host");
    key.add_option("--cpu", arguments_.cpu, "A CPU");
    key.add_option("--device", arguments_.device,
                   "A device, by any id: UUID, PCI address, card0, eth1");
    key.add_option("--pod-uid", arguments_.pod_uid, "A pod");
    key.add_option("--container-id", arguments_.container_id,
                   "A container; 12 characters are enough");
    add_reader(command);
    command
        .add_option("--at", arguments_.at,
                    "Who held the CPU or device then: 12h, 03:00, or RFC 3339")
        ->type_name("TIME")
        ->excludes("--from");
  }

  CLI::App app_{"Berth gives every container its place on a node, and proves that it stays there.",
                "berth"};
  std::vector<std::string> words_;
  Arguments arguments_;
  Command command_ = nullptr;
};

int execute(int argc, char** argv) {
  // A temporary, so that the agent does not keep the parser's memory.
  const auto parsed = CommandLine(argc, argv).parse();
  if (const int* status = std::get_if<int>(&parsed)) return *status;
  const auto& [command, arguments] = std::get<Invocation>(parsed);
  const Outcome outcome = command(arguments);
  if (outcome.ok()) return static_cast<int>(*outcome);
  note(message_of(outcome.status()));
  return kCouldNotAnswer;
}

}  // namespace
}  // namespace berth::cli

int main(int argc, char** argv) {
  int status = berth::cli::kCouldNotAnswer;
  try {
    status = berth::cli::execute(argc, argv);
  } catch (const std::exception& error) {
    berth::cli::note(error.what());
  }
  std::cout.flush();
  berth::exit_process(status);
}
