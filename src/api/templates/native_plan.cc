#include <fmt/format.h>

#include <algorithm>

#include "api/templates/plans.h"
#include "base/text.h"
#include "image/dockerfile/dockerfile.h"
#include "image/oci/reference.h"

namespace sandlot::api::templates {
namespace {

image::BuildPlan readDockerfile(const Field& body) {
  image::DockerfileOptions options;
  if (const Field context = body["context"]) options.context = checkedUploadKey(context.anyText());
  if (const Field target = body["target"]) options.target = target.text(256);
  if (const Field arguments = body["build_args"]) {
    for (const auto& [name, value] : arguments.entries(256)) {
      checkVariableName(name, value);
      options.arguments.emplace(name, value.text(kMaxCommandBytes));
    }
  }
  return image::planDockerfile(body["dockerfile"].anyText(), options);
}

image::Origin readOrigin(const Field& body) {
  if (const Field parent = body["template"]) return image::FromTemplate{parent.nonEmptyText(384)};
  const std::string reference = body["image"] ? body["image"].nonEmptyText(kMaxReferenceBytes) : "";
  if (!body["archive"]) return image::FromImage{reference};
  return image::FromArchive{checkedUploadKey(body["archive"].anyText()), reference};
}

image::BuildPlan readSource(const Field& body) {
  const auto given = {bool(body["dockerfile"]), body["image"] || body["archive"],
                      bool(body["template"]), bool(body["recipe"])};
  if (std::ranges::count(given, true) != 1) {
    body.refuseShape("must have exactly one of dockerfile, image, archive, template and recipe");
  }
  if (body["dockerfile"]) return readDockerfile(body);
  for (const auto* name : {"context", "build_args", "target"}) {
    if (body[name]) body[name].refuse("goes only with dockerfile");
  }
  if (body["recipe"]) return readRecipe(body["recipe"]);
  return {.stages = {{.origin = readOrigin(body)}}};
}

// A password goes to its own registry and to no other.
void addLogins(const Field& logins, image::BuildPlan& plan) {
  for (const auto& [host, entry] : logins.entries(64)) {
    const std::string registry = image::Reference::parse(std::string(host) + "/any").registry;
    const image::RegistryLogin login{entry.part("username").text(kMaxLoginBytes),
                                     entry.part("password").text(kMaxLoginBytes)};
    for (image::Stage& stage : plan.stages) {
      auto* origin = std::get_if<image::FromImage>(&stage.origin);
      if (origin != nullptr && image::Reference::parse(origin->reference).registry == registry) {
        origin->login = login;
      }
    }
  }
}

void readShape(const Field& resources, vmm::Shape& shape) {
  const auto read = [&](std::string_view name, int64_t vmm::Shape::* member) {
    if (const Field field = resources[name]) {
      shape.*member = field.integer(kLeastShape.*member, kMostShape.*member);
    }
  };
  read("vcpu", &vmm::Shape::vcpus);
  read("memory_mib", &vmm::Shape::memoryMib);
  read("disk_mib", &vmm::Shape::diskMib);
}

}  // namespace

image::BuildPlan readNativePlan(const Field& body) {
  image::BuildPlan plan = readSource(body);
  if (const Field logins = body["registry_auth"]) addLogins(logins, plan);
  if (const Field resources = body["resources"]) readShape(resources, plan.shape);
  if (const Field start = body["start_command"]) plan.startCommand = start.text(kMaxCommandBytes);
  if (const Field ready = body["ready_command"]) plan.readyCommand = ready.text(kMaxCommandBytes);
  plan.force = body["force"].booleanOr(false);
  return plan;
}

}  // namespace sandlot::api::templates
