#include "image/dockerfile/steps.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "image/dockerfile/words.h"

namespace sandlot::image {
namespace {

// Of one COPY or ADD.
constexpr size_t kMaxSources = 1000;
constexpr size_t kMaxHeredocs = 100;

// Runs its argument as a program, from a file that is not part of the image.
constexpr const char* kRunScript =
    R"(f=/dev/shm/heredoc.$$; printf %s "$1" >$f && chmod +x $f && $f; s=$?; rm -f $f; exit $s)";

std::string checkedWord(std::string_view word, char escape) {
  checkWord(word, escape);
  return std::string(word);
}

std::string variableName(std::string_view word, char escape) {
  if (word.find('$') != std::string_view::npos) {
    refuseInstruction(fmt::format("a variable in the name {} is not supported", quote(word)));
  }
  std::string name = unquoteWord(word, escape);
  if (name.empty()) refuseInstruction("a variable has no name; write NAME=VALUE, with no spaces");
  return name;
}

std::string shellScript(const Instruction& instruction) {
  std::string script = instruction.rest;
  for (const Heredoc& heredoc : instruction.heredocs) {
    script += fmt::format("\n{}{}", heredoc.content, heredoc.name);
  }
  return script;
}

bool isRemote(std::string_view source) {
  return source.find("://") != std::string_view::npos || source.starts_with("git@");
}

}  // namespace

void refuseInstruction(const std::string& message) { throw Error(Code::InvalidRequest, message); }

void requireFlagsAmong(const Instruction& instruction,
                       std::initializer_list<std::string_view> known) {
  for (const auto& [name, value] : instruction.flags) {
    if (std::ranges::find(known, name) != known.end()) continue;
    refuseInstruction(fmt::format(
        "the flag {} of {} is not supported; {}", quote(name), instruction.name,
        name == "--mount" ? "drop a cache mount, and COPY what a bind mount gave" : "remove it"));
  }
}

std::string flagOf(const Instruction& instruction, std::string_view name) {
  std::string found;
  for (const auto& [flag, value] : instruction.flags) {
    if (flag != name) continue;
    if (!found.empty()) refuseInstruction(fmt::format("{} is given twice", name));
    if (value.empty()) refuseInstruction(fmt::format("write {}=VALUE", name));
    found = value;
  }
  return found;
}

std::optional<std::vector<std::string>> jsonForm(std::string_view text) {
  if (!text.starts_with('[')) return std::nullopt;
  json::error_code malformed;
  const json::value list = json::parse(text, malformed);
  if (malformed) return std::nullopt;
  std::vector<std::string> strings;
  for (const json::value& item : list.as_array()) {
    if (!item.is_string() || item.get_string().find('\0') != json::string::npos) {
      refuseInstruction("the JSON form is a list of strings, without NUL");
    }
    strings.emplace_back(item.get_string());
  }
  if (strings.empty()) refuseInstruction("the list is empty");
  return strings;
}

std::string onlyWord(const Instruction& instruction, char escape) {
  requireFlagsAmong(instruction, {});
  return checkedWord(instruction.rest, escape);
}

RunStep runStep(const Instruction& instruction, const Shell& shell) {
  if (flagOf(instruction, "--network") == "default") {
    requireFlagsAmong(instruction, {"--network"});
  } else {
    requireFlagsAmong(instruction, {});
  }
  if (auto arguments = jsonForm(instruction.rest)) return {std::move(*arguments)};

  std::string script = shellScript(instruction);
  const auto words = splitWords(instruction.rest, '\\');
  const bool bare = words.size() == 1 || (words.size() == 2 && words[0] == "<<");
  if (instruction.heredocs.size() == 1 && bare) {
    script = instruction.heredocs[0].content;
    if (script.starts_with("#!")) return {{"/bin/sh", "-c", kRunScript, "sh", script}};
  }
  RunStep step{shell};
  step.arguments.push_back(std::move(script));
  return step;
}

EnvStep envStep(const Instruction& instruction, char escape) {
  requireFlagsAmong(instruction, {});
  const auto words = splitWords(instruction.rest, escape);
  EnvStep step;
  if (words[0].find('=') == std::string_view::npos) {
    if (words.size() == 1) refuseInstruction("ENV needs a value: NAME=VALUE");
    const auto value = trim(std::string_view(instruction.rest).substr(words[0].size()));
    step.variables.emplace_back(variableName(words[0], escape), checkedWord(value, escape));
    return step;
  }
  for (const std::string_view word : words) {
    const size_t equals = word.find('=');
    if (equals == std::string_view::npos) {
      refuseInstruction(
          fmt::format("{} is not NAME=VALUE; quote a value that has spaces", quote(word)));
    }
    step.variables.emplace_back(variableName(word.substr(0, equals), escape),
                                checkedWord(word.substr(equals + 1), escape));
  }
  return step;
}

std::vector<ArgStep> argSteps(const Instruction& instruction, char escape) {
  requireFlagsAmong(instruction, {});
  std::vector<ArgStep> steps;
  for (const std::string_view word : splitWords(instruction.rest, escape)) {
    const size_t equals = word.find('=');
    ArgStep& step = steps.emplace_back(ArgStep{variableName(word.substr(0, equals), escape)});
    if (equals != std::string_view::npos) {
      step.fallback = checkedWord(word.substr(equals + 1), escape);
    }
  }
  return steps;
}

std::vector<CopyStep> copySteps(const Instruction& instruction, char escape) {
  const bool adds = instruction.name == "ADD";
  // --link only changes how Docker caches the layer.
  requireFlagsAmong(instruction, {"--chown", "--chmod", "--link", adds ? "--link" : "--from"});
  auto words = jsonForm(instruction.rest).value_or(std::vector<std::string>());
  if (words.empty()) {
    for (const auto word : splitWords(instruction.rest, escape)) words.emplace_back(word);
  }
  if (words.size() < 2 || opensHeredoc(words.back())) {
    refuseInstruction(fmt::format("{} needs a source and a destination", instruction.name));
  }
  CopyStep files{.destination = checkedWord(words.back(), escape),
                 .owner = checkedWord(flagOf(instruction, "--chown"), escape),
                 .mode = checkedWord(flagOf(instruction, "--chmod"), escape)};
  words.pop_back();
  if (words.size() > kMaxSources || instruction.heredocs.size() > kMaxHeredocs) {
    refuseInstruction(fmt::format(
        "{} takes at most {} sources, {} of them here-documents; name a folder or use a wildcard",
        instruction.name, kMaxSources, kMaxHeredocs));
  }
  if (files.mode.find('$') == std::string::npos &&
      unquoteWord(files.mode, escape).find_first_not_of("01234567") != std::string::npos) {
    refuseInstruction(fmt::format("the mode {} is not supported; write --chmod in octal, as 755",
                                  quote(files.mode)));
  }

  std::vector<CopyStep> steps;
  for (const Heredoc& heredoc : instruction.heredocs) {
    steps.emplace_back(files).from = InlineFile{heredoc.name, heredoc.content, heredoc.expands};
  }
  for (const std::string& word : words) {
    if (opensHeredoc(word) && !steps.empty()) continue;
    if (isRemote(word)) {
      refuseInstruction(fmt::format("{} from a URL is not supported; use RUN with curl or git",
                                    instruction.name));
    }
    files.sources.push_back(checkedWord(word, escape));
  }
  files.unpacks = adds;
  if (!files.sources.empty()) steps.push_back(std::move(files));
  return steps;
}

}  // namespace sandlot::image
