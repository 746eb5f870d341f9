#include "cli/manual/commands.h"

#include "cli/configuration/keys.h"
#include "cli/job.h"
#include "cli/manual/manual.h"
#include "cli/output.h"

namespace sandlot::cli {
namespace {

constexpr Duration kCompletionTime = 2s;

// Each asks the program, and so never goes out of date. Where it offers nothing, files are offered.
const StringMap kCompletionScripts{{"bash", R"sh(_sandlot() {
  mapfile -t COMPREPLY < <(sandlot __complete -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _sandlot sandlot
)sh"},
                                   {"zsh", R"sh(#compdef sandlot
_sandlot() {
  local -a offered=(${(f)"$(sandlot __complete -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (($#offered)); then compadd -a offered; else _files; fi
}
if [[ $funcstack[1] == _sandlot ]]; then _sandlot; else compdef _sandlot sandlot; fi
)sh"},
                                   {"fish", R"sh(function __sandlot_complete
    set -l current (commandline -ct)
    set -l offered (sandlot __complete -- (commandline -opc)[2..] "$current" 2>/dev/null)
    if set -q offered[1]
        printf '%s\n' $offered
    else
        __fish_complete_path "$current"
    end
end
complete -c sandlot -f -a '(__sandlot_complete)'
)sh"}};

// Others choose these names, and Bash would put one on the command line unquoted.
bool isPlainWord(const std::string& name) {
  return !name.empty() && !name.starts_with('-') &&
         lowerCase(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._-") == name.npos;
}

Task<> offerSandboxes(Words words) {
  ServerFlags flags;
  for (size_t index = 0; index + 2 < words.size(); ++index) {
    const std::string& value = words[index + (words[index + 1] == "=" ? 2 : 1)];
    if (words[index] == "--data-dir") flags.dataDir = value;
    if (words[index] == "--config") flags.config = value;
  }
  const Api api = ApiClient::connect(flags);
  const json::array sandboxes = co_await api->listSandboxes();
  std::string lines;
  for (const json::value& sandbox : sandboxes) {
    for (const char* field : {"name", "id"}) {
      const std::string word = getOptional<std::string>(sandbox, field).value_or("");
      if (!isPlainWord(word) || !word.starts_with(words.back())) continue;
      lines += word + "\n";
      break;
    }
  }
  print(lines);
}

Task<int> offerCompletions(manual::Candidates candidates, Words words) {
  for (const std::string& word : candidates.words) print(word + "\n");
  if (!candidates.sandboxes) co_return 0;
  Job asking(offerSandboxes(std::move(words)));
  co_return co_await asking.wait(after(kCompletionTime));
}

std::string describeProgram(const manual::Manual& manual) {
  json::array commands;
  for (const manual::Command& command : manual) {
    json::array options;
    for (const manual::Option& option : command.options) {
      options.push_back(json::object{{"names", json::value_from(option.names)},
                                     {"value", option.value},
                                     {"help", option.help}});
    }
    commands.push_back(json::object{{"name", command.name},
                                    {"heading", command.heading},
                                    {"summary", command.summary},
                                    {"operands", command.operands},
                                    {"example", command.example},
                                    {"options", std::move(options)},
                                    {"members", json::value_from(command.members)}});
  }
  json::array keys;
  for (const auto& [name, key] : configuration::allKeys()) {
    keys.push_back(json::object{{"name", name}, {"default", key.usual}, {"meaning", key.meaning}});
  }
  return formatJson(json::object{{"commands", commands}, {"configuration", keys}}) + "\n";
}

Task<int> printAndSucceed(std::string text) {
  print(text);
  co_return 0;
}

}  // namespace

void declareManualCommands(Commands& line) {
  const auto requireShell = [](const Words& words) {
    Options::require(words.size() == 1 && kCompletionScripts.contains(words[0]),
                     "name one shell: bash, zsh or fish");
  };
  line.declare("completion", "Print the script that lets a shell complete commands",
               "source <(sandlot completion bash)",
               {.usage = "bash|zsh|fish", .most = 1, .check = requireShell},
               [&] { return printAndSucceed(kCompletionScripts.at(line.operands[0])); });
  line.declare("manual", "Print the man page", "sandlot manual | man -l -", {},
               [&] { return printAndSucceed(manual::manPage(line.manual())); });

  line.heading("");
  line.declare("__complete", "", "", {.program = true}, [&] {
    return offerCompletions(manual::candidatesFor(line.manual(), line.program), line.program);
  });
  line.declare("__describe", "", "", {},
               [&] { return printAndSucceed(describeProgram(line.manual())); });
}

}  // namespace sandlot::cli
