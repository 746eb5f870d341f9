#include "cli/command_line.h"

#include <CLI/CLI.hpp>
#include <csignal>

#include "cli/options.h"
#include "cli/output.h"

namespace sandlot::cli {
namespace {

struct Command {
  std::string name;
  CLI::App* parser;
  Operands operands;
  std::function<Task<int>()> start;  // Null for a family.
};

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
    parser_.footer(
        "Example:\n  sandlot run -- python3 -c 'print(6*7)'\n\n"
        "`sandlot COMMAND --help` describes a command.");
  }

  void heading(const std::string& text) override { heading_ = text; }

  void family(const std::string& name, const std::string& summary) override {
    CLI::App* parser = addParser(name, summary, "COMMAND");
    parser->footer("`sandlot " + name + " COMMAND --help` describes a command.");
    commands_.push_back({name, parser});
  }

  Options declare(const std::string& name, const std::string& summary, const std::string& example,
                  const Operands& wanted, std::function<Task<int>()> start) override {
    CLI::App* parser = addParser(name, summary, wanted.usage)->footer("Example:\n  " + example);
    commands_.push_back({name, parser, wanted, std::move(start)});
    Options options(*parser);
    options.text("--data-dir", "DIR", flags.dataDir, "The server's data folder",
                 Options::requirePath);
    options.text("--config", "FILE", flags.config, "The configuration file", Options::requirePath);
    return options;
  }

  int run(Words arguments) {
    const auto mark = std::ranges::find(arguments, "--");
    const Words rest(mark == arguments.end() ? mark : mark + 1, arguments.end());
    try {
      parser_.parse(Words(std::make_reverse_iterator(mark), arguments.rend()));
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

  static void refuseExtras(const CLI::App& parser) {
    for (const std::string& word : parser.remaining()) {
      const char* kind = word.starts_with('-') ? " is not an option here" : " is not a command";
      throw Error(Code::InvalidRequest, quote(word) + kind);
    }
  }

  // `rest` is what followed "--".
  void takeOperands(const Words& rest) {
    refuseExtras(parser_);
    for (const Command& command : commands_) {
      if (!command.start) refuseExtras(*command.parser);
    }
    Options::require(chosen() != nullptr, "name a command, such as run, serve or ls");
    Options::require(chosen()->start != nullptr, "name one of its commands");
    const Operands& wanted = chosen()->operands;
    operands = chosen()->parser->remaining();
    Options::require(!wanted.program || !rest.empty(), "put the command to run after --");
    for (const std::string& word : operands) {
      Options::require(word == "-" || !word.starts_with('-'),
                       quote(word) + " is not an option here");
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
