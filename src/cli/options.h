#pragma once

// For command_line.cc alone: CLI11 is slow to compile.

#include <CLI/CLI.hpp>

#include "base/text.h"
#include "cli/commands.h"

namespace sandlot::cli {

// Declares a command's options. A value is refused by throwing an Error.
class Options {
 public:
  explicit Options(CLI::App& parser) : parser_(parser) {}

  CLI::Option* add(const std::string& names, const std::string& value, const std::string& help,
                   const std::function<void(const std::string&)>& take) {
    const auto takeAll = [=](const CLI::results_t& texts) {
      try {
        for (const std::string& text : texts) take(text);
      } catch (const Error& error) {
        throw CLI::ValidationError(std::string(split(names, ',').back()), error.what());
      }
      return true;
    };
    return parser_.add_option(names, takeAll, help)->type_name(value)->take_all();
  }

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

  template <typename Flag>
  CLI::Option* flag(const char* names, Flag& to, const char* help) {
    const auto check = [](const std::string& given) {
      return given == "true" || given == "false" ? "" : quote(given) + " is not true or false";
    };
    const auto take = [&to](int64_t count) { to = count > 0; };
    return parser_.add_flag_function(names, take, help)->check(check);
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

inline void addServerChoice(Options& options, ServerFlags& flags) {
  options.text("--data-dir", "DIR", flags.dataDir, "The server's data folder",
               Options::requirePath);
  options.text("--config", "FILE", flags.config, "The configuration file", Options::requirePath);
}

inline void addHostOptions(Options& options, ServerFlags& flags) {
  options.text("--cache-dir", "DIR", flags.cacheDir, "The folder for what can be built again",
               Options::requirePath);
  options.choice("--vmm", vmm::kKindNames, flags.vmm, "The virtual machine monitor");
  options.choice("--accel", vmm::kAcceleratorNames, flags.accelerator, "KVM, or emulation");
}

inline void addServeOptions(Options& options, ServerFlags& flags) {
  options.text("--listen", "HOST:PORT", flags.listen,
               "The API's address (127.0.0.1:8080); port 0 picks one", Options::requireAddress);
  options.text("--data-listen", "HOST:PORT", flags.dataListen,
               "The data plane's address (127.0.0.1:8090)", Options::requireAddress);
  options.flag("--keep-running", flags.keepRunning, "Leave sandboxes running at exit");
  options.flag("--allow-emulated-remote", flags.allowEmulatedRemote,
               "Listen beyond loopback even without KVM");
  options.choice("--log-level", log::kLevelNames, flags.logLevel, "How much to log (info)");
}

inline void addSandboxOptions(Options& options, SandboxOptions& sandbox) {
  options.text("-t,--template", "NAME", sandbox.templateName, "The template (base)");
  options.text("--name", "NAME", sandbox.name, "A name to find it by");
  options.number("--vcpu", "N", sandbox.vcpu, "Processors (1)");
  options.number("--memory", "MIB", sandbox.memoryMib, "Memory (512)");
  options.number("--disk", "MIB", sandbox.diskMib, "Writable disk (4096)");
  options.pairs("-e,--env", sandbox.environment, "A variable for all its commands; repeatable");
  options.pairs("--metadata", sandbox.metadata, "A label; repeatable");
}

inline void addProcessOptions(Options& options, CommandOptions& command) {
  options.text("-u,--user", "USER", command.user, "Whom the command runs as");
  options.text("-w,--workdir", "DIR", command.cwd, "Where it runs (the user's home)");
  options.text("--timeout", "TIME", command.timeout, "Kill it after this long, such as 30s",
               Options::requireDuration);
}

}  // namespace sandlot::cli
