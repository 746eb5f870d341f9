#include "node/builder/instructions.h"

#include <fmt/format.h>

#include <charconv>

#include "base/text.h"
#include "node/builder/e2b_setup.h"
#include "node/builder/limits.h"

namespace sandlot::node {

Error failureOfStep(const Error& error, std::string_view id, std::string_view title) {
  if (!error.detail("step").empty()) return error;
  const bool numbered = id != kBaseStep && id != kFinalStep;
  const std::string name = numbered ? fmt::format("step {}, {},", id, title) : std::string(title);
  return Error(error.code(), fmt::format("{} failed: {}", name, error.what())).with("step", id);
}

namespace build {
namespace {

using image::Flavour;
using Action = decltype(Instruction::action);

constexpr std::string_view kDefaultPath =
    "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
constexpr std::string_view kNameLetters =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";
constexpr size_t kMaxTitleBytes = 200;

[[noreturn]] void refuse(const std::string& message) { throw Error(Code::InvalidRequest, message); }

void requireRoomFor(const std::string& name, const std::string& value) {
  if (name.size() + value.size() >= kMaxVariableBytes) {
    refuse(fmt::format("a variable may take {} KiB; put the value in a file",
                       kMaxVariableBytes >> 10));
  }
}

void requireRoomFor(const StringMap& variables) {
  size_t total = 0;
  for (const auto& [name, value] : variables) {
    requireRoomFor(name, value);
    total += name.size() + value.size();
  }
  if (total > kMaxEnvironmentBytes) {
    refuse(fmt::format("all variables together may take {} KiB", kMaxEnvironmentBytes >> 10));
  }
}

// $NAME and ${NAME}, and nothing else.
std::string expandNames(std::string_view text, const StringMap& variables) {
  std::string result;
  for (size_t at = 0; at < text.size();) {
    const bool braced = text.substr(at).starts_with("${");
    const size_t start = at + (braced ? 2 : 1);
    const size_t end = text[at] == '$' ? text.find_first_not_of(kNameLetters, start) : start;
    const std::string name(text.substr(start, end - start));
    const bool closed = !braced || (end < text.size() && text[end] == '}');
    if (name.empty() || !closed || (name[0] >= '0' && name[0] <= '9')) {
      result += text[at++];
      continue;
    }
    if (const auto found = variables.find(name); found != variables.end()) result += found->second;
    requireRoomFor({}, result);
    at = start + name.size() + (braced ? 1 : 0);
  }
  return result;
}

std::optional<uint32_t> parseMode(const std::string& text) {
  if (text.empty()) return std::nullopt;
  uint32_t mode = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), mode, 8);
  if (error != std::errc() || end != text.data() + text.size() || mode > 07777) {
    refuse(fmt::format("the mode {} is not an octal number such as 755", quote(text)));
  }
  return mode;
}

std::string withoutLastSlash(const fs::path& path) {
  std::string text = path.lexically_normal();
  if (text.size() > 1 && text.ends_with('/')) text.pop_back();
  return text;
}

// Of one step.
class Resolver {
 public:
  Resolver(const image::BuildPlan& plan, Settings& settings, image::ExpansionBudget& budget)
      : plan_(plan), settings_(settings), budget_(budget), before_(variables()) {
    // The step may keep a copy of each.
    budget_.spend(settings.user.size() + settings.workdir.size());
    for (const auto& [name, value] : before_) {
      budget_.keep(name);
      budget_.keep(value);
    }
  }

  Action operator()(const image::RunStep& step) const {
    return link::Command{.arguments = step.arguments,
                         .cwd = folder(),
                         .user = step.user.empty() ? settings_.user : step.user,
                         .environment = before_};
  }

  Action operator()(const image::CopyStep& step) const {
    Copy copy{.from = step.from, .mode = parseMode(expand(step.mode)), .unpacks = step.unpacks};
    for (const std::string& source : step.sources) copy.sources.push_back(expand(source));
    if (auto* file = std::get_if<image::InlineFile>(&copy.from); file && file->expands) {
      file->content = image::expandHeredoc(file->content, before_, budget_);
    }
    const std::string destination = expand(step.destination);
    const fs::path name = fs::path(destination).filename();
    copy.target = {.destination = withoutLastSlash(fs::path(folder()) / destination),
                   .user = settings_.user,
                   .single = !name.empty() && name != "." && name != "..",
                   .keepsFolders = isE2b()};
    if (const std::string owner = expand(step.owner); !owner.empty()) {
      copy.target.owner = owner;
    } else if (isE2b()) {
      copy.target.owner = settings_.user;
    }
    return copy;
  }

  Action operator()(const image::EnvStep& step) const {
    StringMap before = before_;
    if (isE2b())
      before.emplace("HOME", settings_.user == "root" ? "/root" : "/home/" + settings_.user);
    for (const auto& [name, word] : step.variables) {
      set(settings_.environment, name, isE2b() ? expandNames(word, before) : expand(word));
    }
    requireRoomFor(variables());
    return {};
  }

  Action operator()(const image::ArgStep& step) const {
    if (step.value) {
      set(settings_.arguments, step.name, *step.value);
    } else if (step.fallback) {
      set(settings_.arguments, step.name, expand(*step.fallback));
    }
    requireRoomFor(variables());
    return {};
  }

  Action operator()(const image::WorkdirStep& step) const {
    const std::string path = expand(step.path);
    if (path.empty()) refuse("it names no folder");
    settings_.workdir = withoutLastSlash(fs::path("/") / settings_.workdir / path);
    return link::ImportRequest{.destination = settings_.workdir, .owner = settings_.user};
  }

  Action operator()(const image::UserStep& step) const {
    const std::string name = expand(step.name);
    if (name.empty()) refuse("it names no user");
    settings_.user = settings_.runsAs = name;
    const bool isName = name.find(':') == std::string::npos && !parseNumber<uint32_t>(name);
    if (!isE2b() || !isName || name == "root" || name == "user") return {};
    return link::Command{.arguments = addUserCommand(name), .cwd = "/", .user = "root"};
  }

 private:
  bool isE2b() const { return plan_.flavour == Flavour::E2b; }

  // Empty is the user's home.
  std::string folder() const {
    return settings_.workdir.empty() && !isE2b() ? "/" : settings_.workdir;
  }

  StringMap variables() const {
    StringMap all = settings_.environment;
    all.insert(settings_.arguments.begin(), settings_.arguments.end());
    all.emplace("PATH", kDefaultPath);
    return all;
  }

  std::string expand(const std::string& word) const {
    if (plan_.flavour != Flavour::Dockerfile) return word;
    return image::expandWord(word, before_, budget_, plan_.escape);
  }

  void set(StringMap& where, const std::string& name, const std::string& value) const {
    if (name.empty() || name.find('=') != std::string::npos ||
        (name + value).find('\0') != std::string::npos) {
      refuse(
          fmt::format("{} cannot be set: a name needs a character and has no '=', and "
                      "neither it nor its value may hold a NUL",
                      quote(name)));
    }
    requireRoomFor(name, value);
    budget_.keep(value);
    where[name] = value;
  }

  const image::BuildPlan& plan_;
  Settings& settings_;
  image::ExpansionBudget& budget_;
  StringMap before_;  // The variables as the step finds them.
};

std::string shortTitle(std::string_view title) {
  const size_t end = std::min(title.find('\n'), kMaxTitleBytes);
  return validUtf8(title.substr(0, end)) + (end < title.size() ? "..." : "");
}

}  // namespace

StagePlan beginStage(Flavour flavour, const BuildOrigin& origin) {
  const image::Release& release = origin.release;
  requireRoomFor(release.environment);
  const std::string user = release.user.empty() ? "root" : release.user;
  StagePlan stage{.settings = {user, user, release.workdir, release.environment}};
  Settings& settings = stage.settings;
  const auto first = [&](std::string title, Action action) {
    stage.instructions.push_back(
        {std::string(kBaseStep), std::move(title), false, std::move(action)});
  };
  if (flavour == Flavour::E2b) {
    if (!origin.isTemplate) settings = {"user", "user", "", release.environment};
    const bool builtIn = origin.isTemplate && release.organizationId.empty();
    if (!builtIn) {
      first("adding user, bash and sudo", link::Command{.arguments = e2bSetupCommand(),
                                                        .cwd = "/",
                                                        .user = "root",
                                                        .environment = release.environment});
    }
    return stage;
  }
  // A Dockerfile expects to be root unless the image chose a user, and `user` is nobody's choice.
  if (flavour == Flavour::Recipe || (origin.isTemplate && user == "user")) settings.user = "root";
  if (!origin.isTemplate && !settings.workdir.empty()) {
    settings.workdir = withoutLastSlash(fs::path("/") / settings.workdir);
    if (settings.workdir != "/") {
      first("making sure of the image's working directory",
            link::ImportRequest{.destination = settings.workdir});
    }
  }
  return stage;
}

void addSteps(StagePlan& stage, const image::BuildPlan& plan, size_t index,
              image::ExpansionBudget& budget) {
  size_t number = 0;
  for (size_t earlier = 0; earlier < index; ++earlier) number += plan.stages[earlier].steps.size();
  bool force = false;
  for (const image::Step& step : plan.stages[index].steps) {
    ++number;
    force = force || step.force;
    Instruction next{step.id.empty() ? std::to_string(number) : step.id, shortTitle(step.title),
                     force};
    try {
      next.action = std::visit(Resolver(plan, stage.settings, budget), step.action);
    } catch (const Error& error) {
      throw failureOfStep(error, next.id, next.title);
    }
    stage.instructions.push_back(std::move(next));
  }
}

}  // namespace build
}  // namespace sandlot::node
