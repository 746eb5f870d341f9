#include "cli/command_line.h"

#include <CLI/CLI.hpp>
#include <csignal>

#include "cli/activity.h"
#include "cli/options.h"
#include "cli/output.h"

namespace sandlot::cli {
namespace {

struct Command {
  std::string name;
  CLI::App* parser;
  Operands operands;
  std::function<Task<int>()> start;  // Null for a family.
  std::string heading;
  std::string example;
};

manual::Command describeParser(const CLI::App& parser) {
  manual::Command entry{.summary = parser.get_description()};
  for (const CLI::Option* option : parser.get_options()) {
    Words names;
    for (const std::string& name : option->get_snames()) names.push_back("-" + name);
    for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
    entry.options.push_back({names, option->get_type_size() == 0 ? "" : option->get_type_name(),
                             option->get_description()});
  }
  const auto isShown = [](const CLI::App* member) { return !member->get_group().empty(); };
  for (const CLI::App* member : parser.get_subcommands(isShown)) {
    entry.members.push_back(member->get_name());
  }
  return entry;
}

class Usage final : public CLI::Formatter {
 public:
  explicit Usage(std::string operands) : operands_(std::move(operands)) { column_width(32); }

  std::string make_usage(const CLI::App*, std::string name) const override {
    return std::string(trim(fmt::format("Usage: {} [OPTIONS] {}", name, operands_))) + "\n";
  }
  std::string make_option_opts(const CLI::Option* option) const override {
    return option->get_type_size() == 0 ? "" : " " + option->get_type_name();
  }

 private:
  std::string operands_;
};

class CommandLine final : public Commands {
 public:
  CommandLine() {
    parser_.set_version_flag("--version", "sandlot " SANDLOT_VERSION, "Print the version and exit");
    parser_.require_subcommand(0, 1)->allow_extras();
    parser_.formatter(std::make_shared<Usage>("COMMAND"));
    parser_.footer(
        "Examples:\n"
        "  sandlot run -- python3 -c 'print(6*7)'   One command, with no server\n"
        "  sandlot serve                            For sandboxes that last; then:\n"
        "  sandlot create --name work\n"
        "  sandlot shell work\n\n"
        "`sandlot help COMMAND` describes a command.");
  }

  void heading(const std::string& text) override { heading_ = text; }

  void family(const std::string& name, const std::string& summary) override {
    CLI::App* parser = addParser(name, summary, "COMMAND");
    parser->footer("`sandlot " + name + " COMMAND --help` describes a command.");
    commands_.push_back({.name = name, .parser = parser, .heading = heading_});
  }

  Options declare(const std::string& name, const std::string& summary, const std::string& example,
                  const Operands& wanted, std::function<Task<int>()> start) override {
    CLI::App* parser = addParser(name, summary, wanted.usage)->footer("Example:\n  " + example);
    commands_.push_back({name, parser, wanted, std::move(start), heading_, example});
    Options options(*parser);
    options.text("--data-dir", "DIR", flags.dataDir, "The server's data folder",
                 Options::requirePath);
    options.text("--config", "FILE", flags.config, "The configuration file", Options::requirePath);
    return options;
  }

  manual::Manual manual() const override {
    manual::Manual all{describeParser(parser_)};
    for (const Command& command : commands_) {
      if (command.heading.empty()) continue;
      manual::Command& entry = all.emplace_back(describeParser(*command.parser));
      entry.name = command.name;
      entry.heading = command.heading;
      entry.operands = command.operands.usage;
      entry.example = command.example;
    }
    return all;
  }

  int run(Words arguments) {
    if (!arguments.empty() && arguments.front() == "help") {
      arguments.erase(arguments.begin());
      arguments.insert(std::ranges::find(arguments, "--"), "--help");
    }
    const auto mark = std::ranges::find(arguments, "--");
    const Words rest(mark == arguments.end() ? mark : mark + 1, arguments.end());
    try {
      parser_.parse(Words(std::make_reverse_iterator(mark), arguments.rend()));
      refuseUnknownCommands();
      if (!chosen() || !chosen()->start) {
        tell(parser_.help());
        return exit_code::kUsage;
      }
      takeOperands(rest);
    } catch (const CLI::Success& request) {
      return parser_.exit(request);
    } catch (const std::exception& error) {
      const std::string name = chosen() ? chosen()->name + " " : "";
      complain(fmt::format("{}\nSee `sandlot {}--help`.", error.what(), name));
      return exit_code::kUsage;
    }
    int code = 0;
    try {
      runLoop(execute(*chosen(), code));
    } catch (const std::exception&) {
      const Error error = Error::current();
      if (isClosedOutput(error)) return exit_code::afterSignal(SIGPIPE);
      if (const int signal = interruptionOf(error)) return exit_code::afterSignal(signal);
      complain(error.what());
      const Operands& wanted = chosen()->operands;
      return wanted.program || wanted.shell ? exit_code::kOwnFailure : exit_code::kFailure;
    }
    return code;
  }

 private:
  static Task<> execute(const Command& command, int& code) { code = co_await command.start(); }

  CLI::App* addParser(const std::string& name, const std::string& summary,
                      const std::string& usage) {
    const size_t space = name.rfind(' ');
    const bool isTop = space == std::string::npos;
    CLI::App* parent =
        isTop ? &parser_
              : std::ranges::find(commands_, name.substr(0, space), &Command::name)->parser;
    return parent->add_subcommand(name.substr(space + 1), summary)
        ->group(isTop ? heading_ : "Commands")
        ->formatter(std::make_shared<Usage>(usage));
  }

  // A family is declared before its members, so the last is the innermost.
  const Command* chosen() const {
    const Command* innermost = nullptr;
    for (const Command& command : commands_) {
      if (command.parser->parsed()) innermost = &command;
    }
    return innermost;
  }

  [[noreturn]] void refuseWord(const std::string& command, const std::string& word) const {
    const char* kind = word.starts_with('-') ? " is not an option here" : " is not a command";
    const std::string meant = manual::likelyMeant(manual(), command, word);
    throw Error(Code::InvalidRequest,
                quote(word) + kind + (meant.empty() ? "" : "; did you mean " + quote(meant) + "?"));
  }

  void refuseUnknownCommands() const {
    for (const std::string& word : parser_.remaining()) refuseWord("", word);
    for (const Command& command : commands_) {
      if (command.start) continue;
      for (const std::string& word : command.parser->remaining()) refuseWord(command.name, word);
    }
  }

  // `rest` is what followed "--".
  void takeOperands(const Words& rest) {
    const Operands& wanted = chosen()->operands;
    operands = chosen()->parser->remaining();
    Options::require(!wanted.program || !rest.empty(), "put the command to run after --");
    for (const std::string& word : operands) {
      if (word != "-" && word.starts_with('-')) refuseWord(chosen()->name, word);
    }
    for (const std::string& word : rest) {
      Options::requireText(word);
      (wanted.program ? program : operands).push_back(word);
    }
    if (wanted.check) wanted.check(operands);
    Options::require(operands.size() >= wanted.least, wanted.missing);
    if (operands.size() > wanted.most) {
      throw Error(Code::InvalidRequest, quote(operands[wanted.most]) + " was not expected");
    }
  }

  CLI::App parser_{"Sandlot runs untrusted code in microVMs.", "sandlot"};
  std::string heading_;
  std::vector<Command> commands_;
};

// Or the next file or socket to be opened would be taken for a standard stream.
void fillClosedDescriptors() {
  for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; ++descriptor) {
    if (fcntl(descriptor, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
}

}  // namespace

void Options::add(const std::string& names, const std::string& value, const std::string& help,
                  const std::function<void(const std::string&)>& take) {
  const auto takeAll = [=](const CLI::results_t& texts) {
    try {
      for (const std::string& text : texts) take(text);
    } catch (const Error& error) {
      throw CLI::ValidationError(std::string(split(names, ',').back()), error.what());
    }
    return true;
  };
  parser_.add_option(names, takeAll, help)->type_name(value)->take_all();
}

void Options::addFlag(const std::string& names, const std::string& help,
                      const std::function<void(bool)>& take) {
  const auto check = [](const std::string& given) {
    return given == "true" || given == "false" ? "" : quote(given) + " is not true or false";
  };
  parser_.add_flag_function(names, [take](int64_t count) { take(count > 0); }, help)->check(check);
}

void Options::excludeEachOther(const std::string& name, const std::string& other) {
  parser_.get_option(name)->excludes(parser_.get_option(other));
}

Settings Commands::settings() const {
  Settings loaded = loadSettings(flags);
  log::setLevel(loaded.logLevel);
  return loaded;
}

int runCommandLine(std::vector<std::string> arguments) {
  fillClosedDescriptors();
  CommandLine line;
  declareCommands(line);
  return line.run(std::move(arguments));
}

}  // namespace sandlot::cli
