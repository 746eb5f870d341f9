// Builds, as the native API shows them and as SPACE's admin API does, which calls them jobs.

#include <fmt/format.h>

#include "api/paging.h"
#include "api/templates/handlers.h"
#include "api/templates/plans.h"
#include "base/text.h"
#include "control/catalog/catalog.h"
#include "control/catalog/names.h"
#include "http/sse.h"

namespace sandlot::api::templates {
namespace {

using View = json::object (*)(const store::Build&);

// Room for a recipe's inline files.
constexpr size_t kMaxRequestBytes = 16 << 20;
constexpr size_t kEntriesAtOnce = 1000;

json::object buildJson(const store::Build& build) {
  return {{"id", build.id},
          {"template", build.key.name},
          {"state", store::kBuildStateNames[build.state]},
          {"tags", json::value_from(build.tags)},
          {"content_hash", textOrNull(build.releaseDigest)},
          {"error", textOrNull(build.error)},
          {"failed_step", textOrNull(build.failedStep)},
          {"created_at", formatTime(build.createdAt)},
          {"completed_at", textOrNull(build.ended() ? formatTime(build.updatedAt) : "")}};
}

json::object jobJson(const store::Build& build) {
  static constexpr auto kStates =
      enumNames<store::BuildState>("queued", "running", "succeeded", "failed", "failed");
  return {{"job_id", build.id},
          {"template_name", build.key.name},
          {"state", kStates[build.state]},
          {"content_hash", textOrNull(build.releaseDigest)},
          {"error", textOrNull(build.error)}};
}

json::object entryJson(const control::BuildLogEntry& entry, size_t sequence) {
  return {{"sequence", sequence},
          {"time", formatTime(entry.time)},
          {"level", log::kLevelNames[entry.level]},
          {"step", entry.step},
          {"message", entry.message}};
}

std::string eventData(std::string_view type, json::object content) {
  content["event_type"] = type;
  return json::serialize(content);
}

std::string buildIdOf(const Call& call) { return call.id("build_id", "bld_"); }

Task<Reply> show(const Call& call, int status, std::string id, View view) {
  const store::TemplateKey key = keyOf(call);
  const auto build = co_await call.services.catalog->build(key, id, call.preferredDeadline());
  co_return jsonReply(status, view(build));
}

Task<Reply> start(const Call& call, image::BuildPlan plan, Field tagsField, View view) {
  const store::TemplateKey key = keyOf(call);
  std::vector<std::string> tags = readTags(tagsField);
  if (!tagsField) tags.emplace_back(control::kLatestTag);
  co_await requireUploads(call, uploadsOf(plan));
  const auto build = co_await call.services.catalog->start(key, tags, std::move(plan));
  co_return co_await show(call, 202, build.id, view);
}

Task<Reply> startBuiltIn(const Call& call, Field body, View view) {
  const store::TemplateKey key = keyOf(call);
  for (const auto& [name, field] : body.entries(SIZE_MAX)) {
    if (!field || field.value() == false) continue;
    throw Error(Code::Conflict,
                fmt::format("{} is a built-in template, whose build does not support {}; give "
                            "yours another name",
                            quote(key.name), quote(name)));
  }
  const auto build = co_await call.services.catalog->startBuiltIn(key);
  co_return co_await show(call, 202, build.id, view);
}

Task<Reply> list(const Call& call, View view) {
  const store::TemplateKey key = keyOf(call);
  Page page(call, key.name + "/builds");
  const auto builds = co_await call.services.catalog->builds(key, page.after(), page.wanted());
  for (const store::Build& build : builds) page.add(build.id, view(build));
  co_return page.finish();
}

Task<> streamLog(const Call& call, store::TemplateKey key, std::string id) {
  control::Catalog& catalog = *call.services.catalog;
  size_t seen = call.lastEventId();
  const store::Build before = co_await catalog.build(key, id);
  if (before.state == store::BuildState::Waiting) {
    throw Error(Code::Conflict, "the build is waiting for its steps, and has no log to follow yet");
  }
  http::EventWriter writer(call.exchange);
  co_await writer.begin();
  if (call.exchange.method() == "HEAD") co_return;
  for (bool complete = false; !complete;) {
    const auto page = co_await catalog.log(key, id, seen, kEntriesAtOnce, after(kKeepAlive));
    for (const control::BuildLogEntry& entry : page.entries) {
      const std::string data = eventData("log", entryJson(entry, ++seen));
      const std::string eventId = std::to_string(seen);
      co_await writer.send("log", data, eventId);
    }
    complete = page.complete;
    if (page.entries.empty() && !complete) co_await writer.comment("keep-alive");
  }
  const store::Build build = co_await catalog.build(key, id, kNever);
  const std::string data = eventData("ended", buildJson(build));
  co_await writer.send("ended", data);
}

}  // namespace

Task<Reply> startBuild(const Call& call) {
  const json::value text = co_await call.readJson(kMaxRequestBytes);
  const Field body(text);
  if (control::isBuiltInTemplate(keyOf(call).name)) {
    co_return co_await startBuiltIn(call, body, buildJson);
  }
  image::BuildPlan plan = co_await offload([&] { return readNativePlan(body); });
  co_return co_await start(call, std::move(plan), body["tags"], buildJson);
}

Task<Reply> startJob(const Call& call) {
  const json::value text = co_await call.readJson(kMaxRequestBytes);
  const Field body(text);
  body.allowOnly({"recipe", "force", "publish_tags"});
  image::BuildPlan plan = co_await offload([&] { return readRecipe(body["recipe"]); });
  plan.force = body["force"].booleanOr(false);
  co_return co_await start(call, std::move(plan), body["publish_tags"], jobJson);
}

Task<Reply> startSystemJob(const Call& call) {
  const json::value text = co_await call.readOptionalJson();
  co_return co_await startBuiltIn(call, Field(text), jobJson);
}

Task<Reply> listBuilds(const Call& call) { return list(call, buildJson); }
Task<Reply> listJobs(const Call& call) { return list(call, jobJson); }
Task<Reply> getBuild(const Call& call) { return show(call, 200, buildIdOf(call), buildJson); }
Task<Reply> getJob(const Call& call) { return show(call, 200, buildIdOf(call), jobJson); }

Task<Reply> cancelBuild(const Call& call) {
  const store::TemplateKey key = keyOf(call);
  const store::Build build = co_await call.services.catalog->cancel(key, buildIdOf(call));
  co_return jsonReply(200, buildJson(build));
}

Task<Reply> getBuildLogs(const Call& call) {
  const store::TemplateKey key = keyOf(call);
  const std::string id = buildIdOf(call);
  if (call.wantsEventStream()) {
    co_await streamLog(call, key, id);
    co_return Reply();
  }
  Page page(call, id + "/logs");
  size_t seen = parseNumber<size_t>(page.after()).value_or(0);
  const auto log = co_await call.services.catalog->log(key, id, seen, page.wanted(), Deadline());
  for (const control::BuildLogEntry& entry : log.entries) {
    ++seen;
    page.add(std::to_string(seen), entryJson(entry, seen));
  }
  co_return page.finish();
}

}  // namespace sandlot::api::templates
