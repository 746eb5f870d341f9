// E2B's routes for tags, and those that change a template.

#include <fmt/format.h>

#include "api/e2b/handlers.h"
#include "api/e2b/requests.h"
#include "api/snapshots/e2b.h"
#include "api/templates/handlers.h"
#include "api/templates/plans.h"
#include "base/text.h"
#include "control/catalog/catalog.h"
#include "control/catalog/names.h"

namespace sandlot::api::templates {
namespace {

std::vector<std::string> readSomeTags(const Field& field) {
  std::vector<std::string> tags = readTags(field);
  if (tags.empty()) field.refuse("must hold at least one tag");
  for (std::string& tag : tags) {
    // A client may write "name:tag" here too.
    if (const size_t colon = tag.find(':'); colon != std::string::npos && colon > 0) {
      tag.erase(0, colon + 1);
    }
    tag = lowerCase(tag);
  }
  return tags;
}

Task<control::Template> templateOf(const Call& call) {
  return call.services.templates.get(call.caller.organizationId, call.parameters.at("name"));
}

}  // namespace

Task<Reply> assignE2bTags(const Call& call) {
  const json::value text = co_await e2b::readBody(call);
  const Field body(text);
  const std::string target = body["target"].nonEmptyText(512);
  const std::vector<std::string> tags = readSomeTags(body["tags"]);
  const auto release =
      co_await call.services.templates.tag(call.caller.organizationId, target, tags);
  const json::object answer{{"buildID", e2bBuildId(release.buildId, release.id)},
                            {"tags", json::value_from(tags)}};
  co_return jsonReply(201, answer);
}

Task<Reply> removeE2bTags(const Call& call) {
  const json::value text = co_await e2b::readBody(call);
  const Field body(text);
  const std::string name = body["name"].nonEmptyText(512);
  const std::vector<std::string> tags = readSomeTags(body["tags"]);
  co_await call.services.templates.untag(call.caller.organizationId, name, tags);
  co_return Reply{204};
}

Task<Reply> listE2bTags(const Call& call) {
  const control::Template record = co_await templateOf(call);
  json::array items;
  for (const control::TemplateVariant& variant : record.variants) {
    const auto add = [&](std::string_view tag, Time time) {
      items.push_back(json::object{{"tag", tag},
                                   {"buildID", e2bBuildId(variant.buildId, variant.id)},
                                   {"createdAt", formatTime(time)}});
    };
    for (const auto& [tag, time] : variant.tags) {
      if (tag == control::kLatestTag) add("default", time);
      add(tag, time);
    }
  }
  co_return e2b::arrayReply(items);
}

Task<Reply> deleteE2bTemplate(const Call& call) {
  const store::TemplateKey key{call.caller.organizationId, call.parameters.at("name")};
  const bool wasSnapshot = co_await snapshots::deleteAsTemplate(call, key.name);
  if (wasSnapshot) co_return Reply{204};
  // Whoever names one release does not mean to lose the others.
  if (key.name.find_first_of(":@") != std::string::npos) {
    throw Error(Code::NotFound,
                fmt::format("there is no snapshot {}; to delete a template, give its name alone",
                            quote(key.name)));
  }
  co_await call.services.catalog->removeTemplate(key);
  co_return Reply{204};
}

Task<Reply> updateE2bTemplate(const Call& call) {
  const json::value body = co_await e2b::readBody(call);
  const control::Template record = co_await templateOf(call);
  if (Field(body)["public"].booleanOr(record.builtIn) != record.builtIn) {
    throw e2b::unsupported("changing whether a template is public");
  }
  json::object answer;
  answer["names"].emplace_array().emplace_back(record.name);
  co_return jsonReply(200, answer);
}

}  // namespace sandlot::api::templates
