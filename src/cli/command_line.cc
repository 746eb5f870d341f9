#include "cli/command_line.h"

#include <csignal>

#include "base/text.h"
#include "cli/copy/copy.h"
#include "cli/forward.h"
#include "cli/install.h"
#include "cli/options.h"
#include "cli/output.h"

namespace sandlot::cli {
namespace {

using Words = std::vector<std::string>;

// All that a command line can say.
struct Request {
  ServerFlags flags;
  SandboxOptions sandbox;
  CommandOptions command;
  Words sandboxes;
  std::optional<std::string> state;
  std::string releasesUrl = kFirecrackerReleases;
  PortPair ports;
  int rounds = 10;
  bool console = false;
  bool asJson = false;
};

// What follows a command's options. CLI11 is not given these: it would read "[a,b]" as a list.
struct Operands {
  std::string usage;
  size_t least = 0;  // Of sandboxes.
  size_t most = 0;
  bool program = false;
  std::string word;  // If set, the one operand must be this, and names no sandbox.
  bool shell = false;
  bool ports = false;  // They follow the sandbox.
  void (*check)(const Words&) = nullptr;
};

struct Command {
  CLI::App* parser;
  Operands operands;
  std::function<Task<int>()> start;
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

class CommandLine {
 public:
  CommandLine() {
    parser_.set_version_flag("--version", "sandlot " SANDLOT_VERSION, "Print the version and exit");
    parser_.require_subcommand(0, 1)->allow_extras();
    parser_.footer(
        "Example:\n  sandlot run -- python3 -c 'print(6*7)'\n\n"
        "`sandlot COMMAND --help` describes a command.");
    declareUse();
    declareLifecycle();
    declareHost();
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
      const std::string name = chosen() ? chosen()->parser->get_name() + " " : "";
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
      const Operands& operands = chosen()->operands;
      return operands.program || operands.shell ? exit_code::kOwnFailure : exit_code::kFailure;
    }
    return code;
  }

 private:
  static Task<> execute(const Command& command, int& code) { code = co_await command.start(); }

  Options declare(const std::string& name, const std::string& summary, const std::string& example,
                  const Operands& operands, std::function<Task<int>()> start) {
    CLI::App* parser = parser_.add_subcommand(name, summary)->group(group_);
    parser->footer("Example:\n  " + example)->formatter(std::make_shared<Usage>(operands.usage));
    commands_.push_back({parser, operands, std::move(start)});
    Options options(*parser);
    addServerChoice(options, request_.flags);
    return options;
  }

  CLI::Option* addJson(Options& options) {
    return options.flag("--json", request_.asJson, "Print JSON");
  }

  Api api() const { return ApiClient::connect(request_.flags); }

  Settings settings() const {
    Settings loaded = loadSettings(request_.flags);
    log::setLevel(loaded.logLevel);
    return loaded;
  }

  void declareUse() {
    group_ = "Sandboxes";
    auto run = declare(
        "run", "Run a command in a new sandbox, then delete it",
        "sandlot run -- python3 -c 'print(6*7)'", {"-- COMMAND...", 0, 0, true},
        [&] { return runInNewSandbox(request_.flags, request_.sandbox, request_.command); });
    addHostOptions(run, request_.flags);
    addSandboxOptions(run, request_.sandbox);
    addProcessOptions(run, request_.command);

    auto create = declare("create", "Start a sandbox and print its id",
                          "sandlot create --name work --memory 1024", {},
                          [&] { return createSandbox(api(), request_.sandbox, request_.asJson); });
    addSandboxOptions(create, request_.sandbox);
    addJson(create);

    auto exec = declare("exec", "Run a command in a sandbox", "sandlot exec -w /tmp work -- ls -l",
                        {"SANDBOX -- COMMAND...", 1, 1, true}, [&] {
                          return execInSandbox(api(), request_.sandboxes[0], request_.command);
                        });
    addProcessOptions(exec, request_.command);
    exec.pairs("-e,--env", request_.command.environment, "A variable; repeatable");

    declare("shell", "Open a login shell in a sandbox", "sandlot shell work",
            {.usage = "SANDBOX", .least = 1, .most = 1, .shell = true},
            [&] { return openShell(api(), request_.sandboxes[0]); });

    declare("forward", "Forward a local TCP port into a sandbox", "sandlot forward work 8000:3000",
            {.usage = "SANDBOX [LOCAL:]PORT", .least = 1, .most = 1, .ports = true},
            [&] { return forwardPort(api(), request_.sandboxes[0], request_.ports); });

    auto copy = declare("cp", "Copy a file or folder into or out of a sandbox",
                        "sandlot cp data.csv work:/tmp\n  sandlot cp work:results .",
                        {.usage = "SOURCE TARGET", .most = 2, .check = checkCopyOperands}, [&] {
                          const Words& sides = request_.sandboxes;
                          return copyFiles(api(), sides[0], sides[1], request_.command.user);
                        });
    copy.text("-u,--user", "USER", request_.command.user, "Whom to act as in the sandbox");

    auto list = declare("ls", "List sandboxes, newest first", "sandlot ls --state running,paused",
                        {}, [&] { return listSandboxes(api(), request_.state, request_.asJson); });
    list.text("--state", "STATE,...", request_.state, "Only those in these states");
    addJson(list);

    auto inspect =
        declare("inspect", "Describe a sandbox", "sandlot inspect work", {"SANDBOX", 1, 1}, [&] {
          return inspectSandbox(api(), request_.sandboxes[0], request_.console, request_.asJson);
        });
    inspect.flag("--console", request_.console, "Print its console log instead")
        ->excludes(addJson(inspect));
  }

  void declareLifecycle() {
    const std::pair<std::string, std::string> verbs[] = {
        {"pause", "Freeze sandboxes in place"},
        {"suspend", "Save sandboxes to disk and free their memory"},
        {"wake", "Let paused or suspended sandboxes carry on"},
        {"stop", "Shut sandboxes down and keep their files"},
        {"start", "Boot stopped sandboxes from their files"},
        {"rm", "Delete sandboxes and their files"}};
    for (const auto& [verb, summary] : verbs) {
      auto options =
          declare(verb, summary, "sandlot " + verb + " work", {"SANDBOX...", 1, SIZE_MAX},
                  [this, name = verb] {
                    return changeSandboxes(api(), name, request_.sandboxes, request_.asJson);
                  });
      addJson(options);
    }
  }

  void declareHost() {
    group_ = "This host";
    auto server = declare("serve", "Run the server", "sandlot serve --listen 127.0.0.1:8080", {},
                          [&] { return serve(settings()); });
    addHostOptions(server, request_.flags);
    addServeOptions(server, request_.flags);

    auto env = declare("env", "Print the variables that point clients at the running server",
                       "eval \"$(sandlot env)\"", {},
                       [&] { return printEnvironment(settings(), request_.asJson); });
    addJson(env);

    auto checks =
        declare("doctor", "Show what this host can do, and how to mend it", "sandlot doctor", {},
                [&] { return doctor(settings(), request_.asJson); });
    addHostOptions(checks, request_.flags);
    addJson(checks);

    auto builds = declare("prepare", "Build the kernel and the base template into the cache",
                          "sandlot prepare", {}, [&] { return prepare(settings()); });
    addHostOptions(builds, request_.flags);

    auto install =
        declare("install", "Download Firecracker and its jailer into the data folder",
                "sandlot install firecracker", {"firecracker", 1, 1, false, "firecracker"},
                [&] { return installFirecracker(settings(), request_.releasesUrl); });
    install.text("--base-url", "URL", request_.releasesUrl, "A mirror of Firecracker's releases",
                 [](const std::string& given) { http::Url::parse(given); });

    auto timing =
        declare("bench", "Measure a sandbox beside a bare VM", "sandlot bench --rounds 20", {},
                [&] { return bench(settings(), request_.rounds, request_.asJson); });
    addHostOptions(timing, request_.flags);
    timing.number("--rounds", "N", request_.rounds, "How often to measure each (10)");
    addJson(timing);
  }

  const Command* chosen() const {
    for (const Command& command : commands_) {
      if (command.parser->parsed()) return &command;
    }
    return nullptr;
  }

  // `rest` is what followed "--".
  void takeOperands(const Words& rest) {
    for (const std::string& word : parser_.remaining()) {
      const char* kind = word.starts_with('-') ? " is not an option here" : " is not a command";
      throw Error(Code::InvalidRequest, quote(word) + kind);
    }
    Options::require(chosen() != nullptr, "name a command, such as run, serve or ls");
    const Operands& wanted = chosen()->operands;
    Words& sandboxes = request_.sandboxes = chosen()->parser->remaining();
    Options::require(!wanted.program || !rest.empty(), "put the command to run after --");
    for (const std::string& word : sandboxes) {
      Options::require(word == "-" || !word.starts_with('-'),
                       quote(word) + " is not an option here");
    }
    for (const std::string& word : rest) {
      Options::requireText(word);
      (wanted.program ? request_.command.arguments : sandboxes).push_back(word);
    }
    Options::require(wanted.word.empty() || sandboxes == Words{wanted.word},
                     "this command takes one word, " + wanted.word);
    if (wanted.ports) {
      Options::require(sandboxes.size() >= 2, "name a sandbox and then a port, such as 3000");
      request_.ports = PortPair::parse(sandboxes[1]);
      sandboxes.erase(sandboxes.begin() + 1);
    }
    if (wanted.check != nullptr) wanted.check(sandboxes);
    Options::require(sandboxes.size() >= wanted.least, "name a sandbox, by its id or its name");
    if (sandboxes.size() > wanted.most) {
      throw Error(Code::InvalidRequest, quote(sandboxes[wanted.most]) + " was not expected");
    }
  }

  CLI::App parser_{"Sandlot runs untrusted code in microVMs.", "sandlot"};
  std::string group_;
  std::vector<Command> commands_;
  Request request_;
};

// Or the next file or socket to be opened would be taken for a standard stream.
void fillClosedDescriptors() {
  for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; ++descriptor) {
    if (fcntl(descriptor, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
}

}  // namespace

int runCommandLine(std::vector<std::string> arguments) {
  fillClosedDescriptors();
  return CommandLine().run(std::move(arguments));
}

}  // namespace sandlot::cli
