// SPACE's admin routes for releases.

#include <algorithm>

#include "api/paging.h"
#include "api/templates/handlers.h"

namespace sandlot::api::templates {
namespace {

json::object toJson(const control::TemplateVariant& variant) {
  json::array tags;
  for (const auto& [tag, time] : variant.tags) tags.emplace_back(tag);
  return {{"id", variant.id},
          {"template_name", variant.release.name},
          {"content_hash", variant.release.digest},
          {"tags", tags},
          {"job_id", textOrNull(variant.buildId)},
          {"created_at", formatTime(variant.release.builtAt)}};
}

Task<control::TemplateVariant> releaseOf(const Call& call) {
  const std::string id = call.id("release_id", "rel_");
  const auto record = co_await call.services.templates.getByRelease(call.caller.organizationId, id);
  const auto found = std::ranges::find(record.variants, id, &control::TemplateVariant::id);
  if (found == record.variants.end()) throw Error(Code::NotFound, "there is no release " + id);
  co_return *found;
}

}  // namespace

Task<Reply> listReleases(const Call& call) {
  Page page(call, "template-releases");
  const std::string& organizationId = call.caller.organizationId;
  std::vector<control::Template> records;
  if (const auto name = call.exchange.target().parameter("template_name")) {
    records.push_back(co_await call.services.templates.get(organizationId, std::string(*name)));
  } else {
    records = co_await call.services.templates.list(organizationId, "", INT32_MAX);
  }
  for (const control::Template& record : records) {
    for (auto variant = record.variants.rbegin(); variant != record.variants.rend(); ++variant) {
      // A space sorts before every letter of a name.
      const std::string position = record.name + " " + variant->id;
      if (position > page.after()) page.add(position, toJson(*variant));
    }
  }
  co_return page.finish();
}

Task<Reply> getRelease(const Call& call) {
  const control::TemplateVariant variant = co_await releaseOf(call);
  co_return jsonReply(200, toJson(variant));
}

Task<Reply> tagRelease(const Call& call) {
  const json::value text = co_await call.readJson();
  const Field body(text);
  body.allowOnly({"tag"});
  const std::vector<std::string> tags{std::string(body["tag"].anyText())};
  const control::TemplateVariant variant = co_await releaseOf(call);
  const std::string reference = variant.release.name + "@" + variant.release.digest;
  co_await call.services.templates.tag(call.caller.organizationId, reference, tags);
  co_return co_await getRelease(call);
}

}  // namespace sandlot::api::templates
