#pragma once

#include "base/text.h"
#include "cli/commands.h"
#include "cli/manual/manual.h"

// NOLINTNEXTLINE(readability-identifier-naming): CLI11's own name. It is slow to compile.
namespace CLI {
class App;
}

namespace sandlot::cli {

using Words = std::vector<std::string>;

// Declares a command's options. A value is refused by throwing an Error.
class Options {
 public:
  explicit Options(CLI::App& parser) : parser_(parser) {}

  // `take` is called for each time that the option is given.
  void add(const std::string& names, const std::string& value, const std::string& help,
           const std::function<void(const std::string&)>& take);
  void addFlag(const std::string& names, const std::string& help,
               const std::function<void(bool)>& take);
  void excludeEachOther(const std::string& name, const std::string& other);

  template <typename Text>
  void text(const char* names, const char* value, Text& to, const char* help,
            void (*check)(const std::string&) = requireText) {
    add(names, value, help, [&to, check](const std::string& given) {
      check(given);
      to = given;
    });
  }

  template <typename Number>
  void number(const char* names, const char* value, Number& to, const char* help) {
    add(names, value, help, [&to](const std::string& given) {
      const auto number = parseNumber<int>(given);
      require(number > 0, quote(given) + " is not a whole number above zero");
      to = *number;
    });
  }

  template <typename Enum, size_t Count>
  void choice(const char* names, const EnumNames<Enum, Count>& values, std::optional<Enum>& to,
              const char* help) {
    const std::string all = fmt::to_string(fmt::join(values.names, "|"));
    add(names, all, help, [&to, &values, all](const std::string& given) {
      to = values.find(lowerCase(given));
      require(to.has_value(), quote(given) + " is not one of " + all);
    });
  }

  void pairs(const char* names, StringMap& to, const char* help) {
    add(names, "KEY=VALUE", help, [&to](const std::string& given) {
      requireText(given);
      const size_t equals = given.find('=');
      require(equals != 0 && equals != std::string::npos, "it must be KEY=VALUE");
      to[given.substr(0, equals)] = given.substr(equals + 1);
    });
  }

  void words(const char* names, const char* value, Words& to, const char* help) {
    add(names, value, help, [&to](const std::string& given) {
      requireText(given);
      to.push_back(given);
    });
  }

  template <typename Flag>
  void flag(const char* names, Flag& to, const char* help) {
    addFlag(names, help, [&to](bool given) { to = given; });
  }

  static void require(bool condition, const std::string& problem) {
    if (!condition) throw Error(Code::InvalidRequest, problem);
  }
  static void requireText(const std::string& given) {
    require(validUtf8(given) == given, quote(given) + " is not valid UTF-8");
  }
  static void requirePath(const std::string& given) { require(!given.empty(), "it is empty"); }
  static void requireAddress(const std::string& given) { http::Endpoint::parse(given); }
  static void requireDuration(const std::string& given) {
    require(parseDuration(given).has_value(), quote(given) + " is not a time such as 30s or 5m");
  }

 private:
  CLI::App& parser_;
};

// What follows a command's options. CLI11 is not given these: it would read "[a,b]" as a list.
struct Operands {
  std::string usage;
  size_t least = 0;
  size_t most = 0;
  bool program = false;  // A command to run follows "--".
  bool shell = false;
  std::string missing = "name a sandbox, by its id or its name";  // Said of too few.
  std::function<void(const Words&)> check;
};

// Where commands are declared, and where the chosen one finds what the command line said.
class Commands {
 public:
  virtual ~Commands() = default;

  // The heading in the help for those that are declared next. An empty one hides them.
  virtual void heading(const std::string& text) = 0;
  // A word such as "template", or "admin pool", that only holds further commands.
  virtual void family(const std::string& name, const std::string& summary) = 0;
  // The name is "ls" or, within a family, "template ls". `start` returns the exit code.
  virtual Options declare(const std::string& name, const std::string& summary,
                          const std::string& example, const Operands& operands,
                          std::function<Task<int>()> start) = 0;

  // All that are not hidden.
  virtual manual::Manual manual() const = 0;

  // A new object for options to fill in, which lives as long as this does.
  template <typename State>
  State& keep() {
    return *static_cast<State*>(kept_.emplace_back(std::make_shared<State>()).get());
  }

  void addJson(Options& options) { options.flag("--json", asJson, "Print JSON"); }
  Api api() const { return ApiClient::connect(flags); }
  Settings settings() const;

  ServerFlags flags;
  Words operands;
  Words program;
  bool asJson = false;

 private:
  std::vector<std::shared_ptr<void>> kept_;
};

// Declares every command.
void declareCommands(Commands& commands);

}  // namespace sandlot::cli
