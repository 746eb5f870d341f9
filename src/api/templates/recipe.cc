#include <fmt/format.h>
#include <fmt/ranges.h>

#include "api/templates/plans.h"
#include "base/text.h"

namespace sandlot::api::templates {
namespace {

// An origin or a step: {"type": "run", ...}, {"run": {...}}, or a bare "from_scratch".
struct Tagged {
  explicit Tagged(const Field& field) : whole(field), members(field) {
    static const json::value kNone = json::object();
    if (field.value().is_string()) {
      type = field.anyText();
      members = Field(kNone);
    } else if (field["type"]) {
      type = field["type"].anyText();
    } else if (const auto entries = field.entries(SIZE_MAX); entries.size() == 1) {
      type = entries[0].first;
      members = entries[0].second ? field[type] : Field(kNone);
    } else {
      field.refuseShape("must have a type");
    }
  }

  [[noreturn]] void refuseType(std::string_view known) const {
    whole.refuseShape(fmt::format("is of the type {}, and must be {}", quote(type), known));
  }

  Field whole;
  std::string type;
  Field members;
};

image::Origin readOrigin(const Tagged& origin) {
  if (origin.type == "from_scratch") return image::FromScratch();
  if (origin.type != "from_template") origin.refuseType("from_template or from_scratch");
  origin.members.allowOnly({"type", "base"});
  return image::FromTemplate{origin.members["base"].nonEmptyText(384)};
}

vmm::Shape readBuildConfig(const Field& config) {
  vmm::Shape shape;
  if (!config) return shape;
  config.allowOnly({"vcpu", "memory_bytes", "disk_bytes"});
  const auto read = [&](std::string_view name, int64_t vmm::Shape::* member, int64_t unit) {
    if (const Field field = config[name]) {
      const int64_t amount = field.integer(kLeastShape.*member * unit, kMostShape.*member * unit);
      shape.*member = (amount + unit - 1) / unit;
    }
  };
  read("vcpu", &vmm::Shape::vcpus, 1);
  read("memory_bytes", &vmm::Shape::memoryMib, vmm::kMib);
  read("disk_bytes", &vmm::Shape::diskMib, vmm::kMib);
  return shape;
}

image::Step readRun(const Field& step) {
  step.allowOnly({"type", "command", "user"});
  const std::string command = step["command"].nonEmptyText(kMaxCommandBytes);
  const std::string user = step["user"].textOrEmpty(256);
  return {.action = image::RunStep{{"/bin/sh", "-c", command}, user},
          .title = stepTitle("run", command)};
}

image::Step readEnv(const Field& step) {
  step.allowOnly({"type", "vars"});
  image::EnvStep env;
  std::vector<std::string_view> names;
  for (const auto& [name, value] : step["vars"].entries(256)) {
    checkVariableName(name, value);
    env.variables.emplace_back(name, value.text(kMaxCommandBytes));
    names.push_back(name);
  }
  return {.action = env, .title = stepTitle("env", fmt::format("{}", fmt::join(names, " ")))};
}

image::Step readCopy(const Field& step) {
  step.allowOnly({"type", "inline_bytes_base64", "blob_sha256", "dest"});
  image::CopyStep copy{.destination = step["dest"].nonEmptyText(kMaxPathBytes)};
  const std::string name = copy.destination.substr(copy.destination.rfind('/') + 1);
  if (name.empty() || name == "." || name == "..") step["dest"].refuse("must end in a file's name");
  const Field bytes = step["inline_bytes_base64"];
  const Field blob = step["blob_sha256"];
  if (bool(bytes) == bool(blob)) {
    step.refuseShape("must have exactly one of inline_bytes_base64 and blob_sha256");
  }
  if (bytes) {
    copy.from = image::InlineFile{name, bytes.base64()};
  } else {
    const std::string digest = lowerCase(blob.anyText());
    copy.from = image::UploadedFile{
        name, checkedUploadKey(digest.starts_with("sha256:") ? digest : "sha256:" + digest)};
  }
  return {.action = copy, .title = stepTitle("copy", copy.destination)};
}

image::Step readPackages(const Field& step) {
  static constexpr auto kManagers = enumNames<size_t>("apt", "pip", "npm", "npm_global");
  static constexpr std::array kScripts{
      R"(apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y -- "$@")",
      R"(PIP_BREAK_SYSTEM_PACKAGES=1 python3 -m pip install --no-cache-dir -- "$@")",
      // Node looks in /node_modules from every folder, and npm cannot install into the root.
      R"(npm install --prefix /opt/npm -- "$@" && ln -sfT /opt/npm/node_modules /node_modules)",
      R"(npm install --global -- "$@")"};
  step.allowOnly({"type", "manager", "packages"});
  const size_t manager = step["manager"].choice(kManagers);
  image::RunStep run{.arguments = {"/bin/sh", "-c", kScripts.at(manager), "sh"}};
  std::string names(kManagers[manager]);
  for (const Field& package : step["packages"].items(1, 1000)) {
    run.arguments.push_back(package.nonEmptyText(kMaxReferenceBytes));
    names += " " + run.arguments.back();
  }
  return {.action = run, .title = stepTitle("package_install", names)};
}

// The variable comes first, and stays, so that every user's programs find the browsers.
std::vector<image::Step> readPlaywright(const Field& step) {
  static constexpr auto kBrowsers =
      enumNames<size_t>("chromium", "chromium-headless-shell", "firefox", "webkit");
  static constexpr const char* kScript =
      "PIP_BREAK_SYSTEM_PACKAGES=1 python3 -m pip install --no-cache-dir playwright && "
      R"(DEBIAN_FRONTEND=noninteractive python3 -m playwright install --with-deps "$@" && )"
      R"(chmod -R a+rX "$PLAYWRIGHT_BROWSERS_PATH")";
  step.allowOnly({"type", "browsers"});
  image::RunStep run{.arguments = {"/bin/sh", "-c", kScript, "sh"}};
  std::vector<std::string_view> names;
  for (const Field& browser : step["browsers"].items(1, 16)) {
    names.push_back(kBrowsers[browser.choice(kBrowsers)]);
    run.arguments.emplace_back(names.back());
  }
  image::EnvStep env;
  env.variables.emplace_back("PLAYWRIGHT_BROWSERS_PATH", "/opt/ms-playwright");
  return {{.action = env, .title = stepTitle("env", env.variables[0].first)},
          {.action = run,
           .title = stepTitle("playwright_install", fmt::format("{}", fmt::join(names, " ")))}};
}

std::vector<image::Step> readSteps(const Tagged& step) {
  if (step.type == "run") return {readRun(step.members)};
  if (step.type == "env") return {readEnv(step.members)};
  if (step.type == "copy") return {readCopy(step.members)};
  if (step.type == "package_install") return {readPackages(step.members)};
  if (step.type == "playwright_install") return readPlaywright(step.members);
  if (step.type == "set_runtime") {
    step.whole.refuse(
        "is set_runtime, which is not supported; send the recipe to POST "
        "/v1/templates/{name}/builds with a start_command");
  }
  step.refuseType("run, env, copy, package_install, playwright_install or clear_runtime");
}

}  // namespace

image::BuildPlan readRecipe(const Field& recipe) {
  recipe.allowOnly({"metadata", "build_config", "origin", "steps"});
  image::BuildPlan plan{.flavour = image::Flavour::Recipe,
                        .stages = {{.origin = readOrigin(Tagged(recipe["origin"]))}},
                        .shape = readBuildConfig(recipe["build_config"])};
  if (!recipe["steps"]) return plan;
  size_t number = 0;
  for (const Field& field : recipe["steps"].items(0, kMaxSteps)) {
    const Tagged step(field);
    ++number;
    if (step.type == "clear_runtime") {
      plan.startCommand = plan.readyCommand = "";
      continue;
    }
    for (image::Step& part : readSteps(step)) {
      part.id = std::to_string(number);
      plan.stages[0].steps.push_back(std::move(part));
    }
  }
  return plan;
}

}  // namespace sandlot::api::templates
