#include "image/dockerfile/dockerfile.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "image/dockerfile/steps.h"
#include "image/dockerfile/words.h"
#include "image/oci/platform.h"

namespace sandlot::image {
namespace {

constexpr size_t kMaxInstructions = 5000;
constexpr size_t kTitleLength = 100;

// Instructions that describe a container, each with what to say about it.
const std::map<std::string, std::string_view> kWithoutEffect = {
    {"CMD", "give the build a start command to have a program running in each sandbox"},
    {"ENTRYPOINT", "give the build a start command to have a program running in each sandbox"},
    {"EXPOSE", "any port of a sandbox can be opened"},
    {"HEALTHCHECK", "give the build a ready command instead"},
    {"LABEL", "templates have no labels"},
    {"MAINTAINER", "templates have no labels"},
    {"STOPSIGNAL", "a sandbox has no main process"},
    {"VOLUME", "the folder stays on the sandbox's disk"},
};

// These need no ARG.
bool isProxyArgument(std::string_view name) {
  const std::string lower = lowerCase(name);
  return lower == "http_proxy" || lower == "https_proxy" || lower == "ftp_proxy" ||
         lower == "all_proxy" || lower == "no_proxy";
}

Variables platformArguments() {
  Variables arguments;
  for (const std::string side : {"BUILD", "TARGET"}) {
    arguments[side + "PLATFORM"] = fmt::format("{}/{}", kImageOs, kImageArchitecture);
    arguments[side + "OS"] = kImageOs;
    arguments[side + "ARCH"] = kImageArchitecture;
    arguments[side + "VARIANT"] = "";
  }
  return arguments;
}

std::string titleOf(const Instruction& instruction) {
  std::string text = instruction.name;
  for (const auto& [name, value] : instruction.flags) {
    text += fmt::format(" {}{}{}", name, value.empty() ? "" : "=", value);
  }
  for (const std::string_view word : splitWords(instruction.rest, '\0')) {
    text.append(" ").append(word);
  }
  if (text.size() > kTitleLength) text = text.substr(0, kTitleLength) + "...";
  return fmt::format("{} (line {})", validUtf8(text), instruction.line);
}

class Planner {
 public:
  Planner(const DockerfileOptions& options, char escape) : options_(options) {
    plan_.escape = escape;
  }

  void add(const Instruction& instruction) {
    const std::string& name = instruction.name;
    static const std::set<std::string> known = {"ADD", "ARG",   "COPY", "ENV",    "FROM",
                                                "RUN", "SHELL", "USER", "WORKDIR"};
    if (!known.contains(name) && !kWithoutEffect.contains(name)) {
      refuseInstruction(fmt::format("the instruction {} is not supported", quote(name, 40)));
    }
    if (instruction.rest.empty()) refuseInstruction(fmt::format("{} needs an argument", name));
    title_ = titleOf(instruction);
    if (name == "FROM") return beginStage(instruction);
    if (name == "ARG") return addArguments(instruction);
    if (stages_.empty()) refuseInstruction(fmt::format("{} stands before the first FROM", name));
    if (name == "COPY" || name == "ADD") return addCopies(instruction);
    if (name == "RUN") return addStep(runStep(instruction, copyOf(stages_.back().shell)));
    if (name == "ENV") return addStep(envStep(instruction, plan_.escape));
    if (name == "USER") return addStep(UserStep{onlyWord(instruction, plan_.escape)});
    if (name == "WORKDIR") {
      return addStep(WorkdirStep{onlyWord(instruction, plan_.escape)});
    }
    if (name == "SHELL") return setShell(instruction);
    plan_.warnings.push_back(fmt::format("{} (line {}) has no effect: {}", name, instruction.line,
                                         kWithoutEffect.at(name)));
  }

  bool inTarget() const {
    return !options_.target.empty() && !stages_.empty() &&
           plan_.stages.back().name == lowerCase(options_.target);
  }

  BuildPlan finish() {
    if (stages_.empty()) refuseInstruction("the Dockerfile has no FROM");
    if (!options_.target.empty() && !inTarget()) {
      refuseInstruction(fmt::format("the Dockerfile has no stage {}", quote(options_.target)));
    }
    for (const auto& [name, value] : options_.arguments) {
      if (declared_.contains(name) || isProxyArgument(name)) continue;
      plan_.warnings.push_back(fmt::format("no ARG takes the build argument {}", quote(name)));
    }
    return std::move(plan_);
  }

 private:
  // One of the Dockerfile's own. The plan also has a stage for each image that is copied from.
  struct WrittenStage {
    size_t index = 0;
    Shell shell = {"/bin/sh", "-c"};
  };

  std::string expandGlobally(std::string_view word) {
    return expandWord(word, globals_, budget_, plan_.escape);
  }

  Shell copyOf(const Shell& shell) {
    for (const std::string& word : shell) budget_.keep(word);
    return shell;
  }

  const WrittenStage* stageNamed(std::string_view name) const {
    const auto found = std::ranges::find(stages_, lowerCase(name), [&](const WrittenStage& stage) {
      return plan_.stages[stage.index].name;
    });
    return found == stages_.end() ? nullptr : &*found;
  }

  void requireOwnPlatform(const std::string& platform) const {
    const std::string own = fmt::format("{}/{}", kImageOs, kImageArchitecture);
    if (platform.empty() || platform == kImageArchitecture || platform == "linux/x86_64" ||
        (platform + "/").starts_with(own + "/")) {
      return;
    }
    refuseInstruction(
        fmt::format("the platform {} is not supported; sandboxes are {}", quote(platform), own));
  }

  void beginStage(const Instruction& instruction) {
    requireFlagsAmong(instruction, {"--platform"});
    requireOwnPlatform(lowerCase(expandGlobally(flagOf(instruction, "--platform"))));
    const auto words = splitWords(instruction.rest, plan_.escape);
    if (words.size() != 1 && (words.size() != 3 || lowerCase(words[1]) != "as")) {
      refuseInstruction("write FROM IMAGE, or FROM IMAGE AS NAME");
    }
    Stage stage{.name = words.size() == 3 ? lowerCase(words[2]) : ""};
    if (!stage.name.empty() && stageNamed(stage.name) != nullptr) {
      refuseInstruction(fmt::format("another stage is named {} already", quote(stage.name)));
    }
    if (copiedImages_.contains(stage.name)) {
      refuseInstruction(fmt::format("the stage {} must stand before the COPY that reads from it",
                                    quote(stage.name)));
    }
    const std::string image = expandGlobally(words[0]);
    if (image.empty()) {
      refuseInstruction(fmt::format("{} is empty; set it by an ARG before FROM", quote(words[0])));
    }
    WrittenStage written{.index = plan_.stages.size()};
    if (const WrittenStage* parent = stageNamed(image)) {
      stage.origin = FromStage{parent->index};
      written.shell = copyOf(parent->shell);
    } else if (image != "scratch") {
      stage.origin = FromImage{image};
    }
    for (const auto& [name, value] : options_.arguments) {
      if (!isProxyArgument(name)) continue;
      budget_.keep(value);
      stage.steps.push_back({.action = ArgStep{name, value}, .title = "ARG " + name});
    }
    plan_.stages.push_back(std::move(stage));
    stages_.push_back(std::move(written));
  }

  void addArguments(const Instruction& instruction) {
    for (ArgStep& step : argSteps(instruction, plan_.escape)) {
      declared_.insert(step.name);
      if (options_.arguments.contains(step.name)) {
        step.value = options_.arguments.at(step.name);
      } else if (!step.fallback && globals_.contains(step.name)) {
        step.value = globals_.at(step.name);
      }
      if (step.value) budget_.keep(*step.value);
      if (!stages_.empty()) {
        addStep(std::move(step));
      } else if (step.value || step.fallback) {
        globals_[step.name] = step.value ? *step.value : expandGlobally(*step.fallback);
      }
    }
  }

  FromStage sourceStage(const std::string& name) {
    if (name.empty()) refuseInstruction("--from is empty; set it by an ARG before the first FROM");
    const auto number = parseNumber<size_t>(name);
    const WrittenStage* written = stageNamed(name);
    if (number && *number < stages_.size()) written = &stages_[*number];
    if (written == &stages_.back() || (number && written == nullptr)) {
      refuseInstruction(fmt::format("--from={} must name an earlier stage", quote(name)));
    }
    if (written != nullptr) return {written->index};
    copiedImages_.insert(lowerCase(name));
    const size_t index = stages_.back().index++;
    plan_.stages.insert(plan_.stages.end() - 1, Stage{.origin = FromImage{name}});
    return {index};
  }

  void addCopies(const Instruction& instruction) {
    const std::string from = flagOf(instruction, "--from");
    for (CopyStep& step : copySteps(instruction, plan_.escape)) {
      if (std::holds_alternative<UploadedFiles>(step.from)) {
        if (!from.empty()) {
          step.from = sourceStage(expandGlobally(from));
        } else if (options_.context.empty()) {
          refuseInstruction(
              fmt::format("{} needs a context, and this build has none", instruction.name));
        } else {
          step.from = UploadedFiles{options_.context};
        }
      }
      addStep(std::move(step));
    }
  }

  void setShell(const Instruction& instruction) {
    requireFlagsAmong(instruction, {});
    auto shell = jsonForm(instruction.rest);
    if (!shell) refuseInstruction(R"(SHELL takes a JSON list, such as ["/bin/bash", "-c"])");
    stages_.back().shell = std::move(*shell);
  }

  void addStep(decltype(Step::action) action) {
    plan_.stages.back().steps.push_back({.action = std::move(action), .title = title_});
  }

  const DockerfileOptions& options_;
  BuildPlan plan_;
  ExpansionBudget budget_;
  std::string title_;  // Of the present instruction, which may give many steps.
  std::vector<WrittenStage> stages_;
  Variables globals_ = platformArguments();
  std::set<std::string> declared_;
  std::set<std::string> copiedImages_;
};

}  // namespace

BuildPlan planDockerfile(std::string_view text, const DockerfileOptions& options) {
  if (text.size() > kMaxDockerfileBytes) refuseInstruction("the Dockerfile is larger than 1 MiB");
  const Instructions instructions = readInstructions(text);
  if (instructions.list.size() > kMaxInstructions) {
    refuseInstruction(fmt::format("the Dockerfile has over {} instructions", kMaxInstructions));
  }
  Planner planner(options, instructions.escape);
  for (const Instruction& instruction : instructions.list) {
    if (instruction.name == "FROM" && planner.inTarget()) break;
    try {
      planner.add(instruction);
    } catch (const Error& error) {
      throw errorAt(instruction.line, error.what());
    }
  }
  return planner.finish();
}

}  // namespace sandlot::image
