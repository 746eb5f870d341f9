#include <fmt/format.h>

#include "api/templates/plans.h"
#include "base/text.h"
#include "image/oci/source.h"

namespace sandlot::api::templates {
namespace {

std::string argument(const std::vector<Field>& arguments, size_t index) {
  return index < arguments.size() ? arguments[index].textOrEmpty(kMaxPathBytes) : "";
}

image::RegistryLogin readLogin(const Field& registry) {
  enum class Kind { Registry, Google, Amazon };
  static constexpr auto kKinds = enumNames<Kind>("registry", "gcp", "aws");
  const Kind kind = registry["type"].choice(kKinds);
  if (kind == Kind::Amazon) {
    registry.refuse(
        "is of the type aws, which is not supported; use the username AWS and the password that "
        "`aws ecr get-login-password` prints");
  }
  if (kind == Kind::Google) {
    return image::googleLogin(registry["serviceAccountJson"].nonEmptyText(kMaxLoginBytes));
  }
  return {registry["username"].text(kMaxLoginBytes), registry["password"].text(kMaxLoginBytes)};
}

// Clients write an absent value as an empty string too.
image::Origin readE2bOrigin(const Field& body) {
  const std::string parent = body["fromTemplate"].textOrEmpty(384);
  const std::string reference = body["fromImage"].textOrEmpty(kMaxReferenceBytes);
  if (!parent.empty() && !reference.empty())
    body["fromImage"].refuse("cannot go with fromTemplate");
  if (!parent.empty()) return image::FromTemplate{parent};
  image::FromImage origin{reference.empty() ? "e2bdev/base" : reference};
  if (const Field registry = body["fromImageRegistry"]) origin.login = readLogin(registry);
  return origin;
}

// The client has packed only what its pattern matches, so the folder above that says it all.
std::string withoutGlob(const std::string& source) {
  const size_t glob = source.find_first_of("*?[{");
  if (glob == std::string::npos) return source;
  const size_t slash = source.rfind('/', glob);
  return slash == std::string::npos ? "." : source.substr(0, slash);
}

image::Step readE2bRun(const Field& step) {
  const auto arguments = step["args"].items(1, 2);
  const std::string command = arguments[0].text(kMaxCommandBytes);
  return {.action = image::RunStep{{"/bin/bash", "-l", "-c", command}, argument(arguments, 1)},
          .title = stepTitle("RUN", command)};
}

image::Step readE2bCopy(const Field& step) {
  const auto arguments = step["args"].items(2, 4);
  const std::string source = arguments[0].nonEmptyText(kMaxPathBytes);
  const image::CopyStep copy{
      .from = image::UploadedFiles{e2bUploadKey(step["filesHash"].anyText())},
      .sources = {withoutGlob(source)},
      .destination = arguments[1].nonEmptyText(kMaxPathBytes),
      .owner = argument(arguments, 2),
      .mode = argument(arguments, 3)};
  return {.action = copy, .title = stepTitle("COPY", source + " " + copy.destination)};
}

image::Step readE2bEnv(const Field& step) {
  const auto arguments = step["args"].items(2, 512);
  if (arguments.size() % 2 != 0) step["args"].refuse("must hold a value for each name");
  image::EnvStep env;
  std::string names;
  for (size_t index = 0; index < arguments.size(); index += 2) {
    const std::string name = arguments[index].text(256);
    checkVariableName(name, arguments[index]);
    env.variables.emplace_back(name, arguments[index + 1].text(kMaxCommandBytes));
    names += " " + name;
  }
  return {.action = env, .title = stepTitle("ENV", names)};
}

image::Step readStep(const Field& step) {
  enum class Type { Run, Copy, Env, Workdir, User };
  static constexpr auto kTypes = enumNames<Type>("RUN", "COPY", "ENV", "WORKDIR", "USER");
  const Type type = step["type"].choice(kTypes);
  if (type == Type::Run) return readE2bRun(step);
  if (type == Type::Copy) return readE2bCopy(step);
  if (type == Type::Env) return readE2bEnv(step);
  const std::string word = step["args"].items(1, 1)[0].nonEmptyText(kMaxPathBytes);
  image::Step read{.action = image::UserStep{word}, .title = stepTitle(kTypes[type], word)};
  if (type == Type::Workdir) read.action = image::WorkdirStep{word};
  return read;
}

}  // namespace

image::BuildPlan readE2bPlan(const Field& body, vmm::Shape shape) {
  image::BuildPlan plan{.flavour = image::Flavour::E2b,
                        .stages = {{.origin = readE2bOrigin(body)}},
                        .shape = shape,
                        .force = body["force"].booleanOr(false)};
  if (shape.memoryMib != 0 && shape.memoryMib < kLeastShape.memoryMib) {
    plan.shape.memoryMib = kLeastShape.memoryMib;
    plan.warnings.push_back(
        fmt::format("the template gets {} MiB of memory, the least that a sandbox can have",
                    kLeastShape.memoryMib));
  }
  auto& steps = plan.stages[0].steps;
  for (const Field& step :
       body["steps"] ? body["steps"].items(0, kMaxSteps) : std::vector<Field>()) {
    steps.push_back(readStep(step));
    steps.back().id = std::to_string(steps.size());
    steps.back().force = step["force"].booleanOr(false);
  }
  const std::string start = body["startCmd"].textOrEmpty(kMaxCommandBytes);
  const std::string ready = body["readyCmd"].textOrEmpty(kMaxCommandBytes);
  if (!start.empty()) plan.startCommand = start;
  if (!start.empty() || !ready.empty()) plan.readyCommand = ready;
  return plan;
}

}  // namespace sandlot::api::templates
