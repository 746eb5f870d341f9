// A template's name is its id too.

#include "api/e2b/handlers.h"
#include "base/crypto.h"
#include "base/text.h"

namespace sandlot::api::e2b {
namespace {

// Clients need a UUID.
std::string buildIdOf(const image::Release& release) {
  std::string digits = toHex(sha256(release.digest)).substr(0, 32);
  for (const size_t place : {8, 13, 18, 23}) digits.insert(place, "-");
  return digits;
}

json::object toJson(const control::Template& record) {
  const image::Release& newest = record.variants.front().release;
  json::array names;
  names.emplace_back(record.name);
  return {{"templateID", record.name},
          {"buildID", buildIdOf(newest)},
          {"aliases", names},
          {"names", names},
          {"description", record.description},
          {"public", true},
          {"cpuCount", newest.shape.vcpus},
          {"memoryMB", newest.shape.memoryMib},
          {"diskSizeMB", newest.shape.diskMib},
          {"envdVersion", kEnvdVersion},
          {"buildStatus", "ready"},
          {"buildCount", record.variants.size()},
          {"createdAt", formatTime(record.createdAt)},
          {"updatedAt", formatTime(record.updatedAt)},
          // E2B too reports no use for the templates that all teams share.
          {"isDefault", true},
          {"spawnCount", 0},
          {"lastSpawnedAt", nullptr},
          {"createdBy", nullptr}};
}

}  // namespace

Task<Reply> listTemplates(const Call& call) {
  const auto templates =
      co_await call.services.templates.list(call.caller.organizationId, "", 20000);
  json::array items;
  for (const control::Template& record : templates) items.push_back(toJson(record));
  co_return arrayReply(items);
}

Task<Reply> getTemplateAlias(const Call& call) {
  const std::string alias = lowerCase(call.parameters.at("alias"));
  const image::Release release = co_await call.services.templates.resolve(alias);
  const json::object answer{{"templateID", release.name}, {"public", true}};
  co_return jsonReply(200, answer);
}

}  // namespace sandlot::api::e2b
