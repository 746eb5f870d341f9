// Changes to templates and their tags, for the native and the admin API alike.

#include "api/network/records.h"

#include <fmt/format.h>

#include "api/native/auto_lifecycle.h"
#include "api/network/native_policy.h"
#include "api/templates/handlers.h"
#include "base/text.h"
#include "control/catalog/catalog.h"
#include "control/catalog/names.h"

namespace sandlot::api::templates {
namespace {

Task<control::TemplateSettings> readSettings(const Call& call, Field body) {
  control::TemplateSettings settings;
  const json::object& given = body.value().as_object();
  if (given.contains("description")) {
    settings.description = body["description"].textOrEmpty(4096);
  }
  if (given.contains("default_auto_lifecycle")) settings.autoLifecycle.emplace();
  if (const Field lifecycle = body["default_auto_lifecycle"]) {
    settings.autoLifecycle.emplace(native::readAutoLifecycle(lifecycle));
  }
  if (given.contains("network_policy")) settings.network.emplace();
  if (const Field policy = body["network_policy"]) {
    const json::object record = readNetworkPolicy(policy);
    json::object admitted = co_await network::admit(call, record);
    settings.network.emplace(std::move(admitted));
  }
  co_return settings;
}

Task<Reply> templateReply(const Call& call, int status, std::string name) {
  const auto record = co_await call.services.templates.get(call.caller.organizationId, name);
  co_return jsonReply(status, templateJson(record, call.services.vmm));
}

}  // namespace

store::TemplateKey keyOf(const Call& call) {
  return {call.caller.organizationId, control::checkedTemplateName(call.parameters.at("name"))};
}

Task<Reply> createTemplate(const Call& call) {
  const json::value text = co_await call.readJson();
  const Field body(text);
  body.allowOnly({"name", "description", "network_policy", "default_auto_lifecycle"});
  const std::string name(body["name"].anyText());
  const control::TemplateSettings settings = co_await readSettings(call, body);
  co_await call.services.templates.create(call.caller.organizationId, name, settings);
  co_return co_await templateReply(call, 201, name);
}

Task<Reply> updateTemplate(const Call& call) {
  const store::TemplateKey key = keyOf(call);
  const json::value text = co_await call.readJson();
  const Field body(text);
  body.allowOnly({"description", "network_policy", "default_auto_lifecycle"});
  const control::TemplateSettings settings = co_await readSettings(call, body);
  co_await call.services.templates.update(key.organizationId, key.name, settings);
  co_return co_await templateReply(call, 200, key.name);
}

Task<Reply> deleteTemplate(const Call& call) {
  const store::TemplateKey key = keyOf(call);
  co_await call.services.catalog->removeTemplate(key);
  co_return Reply{204};
}

Task<Reply> putTag(const Call& call) {
  const store::TemplateKey key = keyOf(call);
  const json::value body = co_await call.readJson();
  const std::string target = Field(body)["target"].nonEmptyText(128);
  const std::string reference = target.starts_with("sha256:")
                                    ? key.name + "@" + target
                                    : key.name + ":" + control::checkedTag(target);
  const std::vector<std::string> tags{call.parameters.at("tag")};
  co_await call.services.templates.tag(key.organizationId, reference, tags);
  co_return co_await templateReply(call, 200, key.name);
}

Task<Reply> deleteTag(const Call& call) {
  const store::TemplateKey key = keyOf(call);
  const std::vector<std::string> tags{call.parameters.at("tag")};
  const size_t removed = co_await call.services.templates.untag(key.organizationId, key.name, tags);
  if (removed == 0) {
    throw Error(Code::NotFound,
                fmt::format("the template {} has no tag {}", quote(key.name), quote(tags[0])));
  }
  co_return Reply{204};
}

Task<Reply> collectGarbage(const Call& call) {
  const json::value text = co_await call.readJson();
  const Field body(text);
  body.allowOnly({"all"});
  const bool all = body["all"].booleanOr(false);
  const control::Collected collected = co_await call.services.catalog->collectGarbage(all);
  const json::object answer{
      {"releases", collected.releases}, {"bundles", collected.files.bundles},
      {"blobs", collected.files.blobs}, {"cache_entries", collected.files.cacheEntries},
      {"builds", collected.builds},     {"bytes_freed", collected.files.bytes}};
  co_return jsonReply(200, answer);
}

}  // namespace sandlot::api::templates
