// A template's name is its id too.

#include <algorithm>

#include "api/e2b/handlers.h"
#include "api/templates/handlers.h"
#include "control/catalog/names.h"

namespace sandlot::api::e2b {
namespace {

// The release that the bare name gives, else the newest.
const control::TemplateVariant& foremost(const control::Template& record) {
  const auto found = std::ranges::find_if(record.variants, [](const auto& variant) {
    return variant.tags.contains(std::string(control::kLatestTag));
  });
  return found != record.variants.end() ? *found : record.variants.front();
}

json::object toJson(const control::Template& record) {
  const control::TemplateVariant& variant = foremost(record);
  json::array names;
  names.emplace_back(record.name);
  return {{"templateID", record.name},
          {"buildID", templates::e2bBuildId(variant.buildId, variant.id)},
          {"aliases", names},
          {"names", names},
          {"description", record.description},
          {"public", record.builtIn},
          {"cpuCount", variant.release.shape.vcpus},
          {"memoryMB", variant.release.shape.memoryMib},
          {"diskSizeMB", variant.release.shape.diskMib},
          {"envdVersion", kEnvdVersion},
          {"buildStatus", "ready"},
          {"buildCount", record.variants.size()},
          {"createdAt", formatTime(record.createdAt)},
          {"updatedAt", formatTime(record.updatedAt)},
          {"isDefault", record.builtIn},
          // Sandlot does not count a template's uses.
          {"spawnCount", 0},
          {"lastSpawnedAt", nullptr},
          {"createdBy", nullptr}};
}

}  // namespace

Task<Reply> listTemplates(const Call& call) {
  const auto records =
      co_await call.services.templates.list(call.caller.organizationId, "", INT32_MAX);
  json::array items;
  for (const control::Template& record : records) {
    if (!record.variants.empty()) items.push_back(toJson(record));
  }
  co_return arrayReply(items);
}

Task<Reply> getTemplateAlias(const Call& call) {
  const std::string alias = call.parameters.at("alias");
  const auto record = co_await call.services.templates.get(call.caller.organizationId, alias);
  if (!record.builtIn && alias.find_first_of(":@") != std::string::npos) {
    co_await call.services.templates.resolve(call.caller.organizationId, alias);
  }
  const json::object answer{{"templateID", record.name}, {"public", record.builtIn}};
  co_return jsonReply(200, answer);
}

}  // namespace sandlot::api::e2b
