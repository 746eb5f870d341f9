// E2B's build flow: ask for a build, upload its files, send its steps, and poll.

#include <fmt/format.h>

#include <algorithm>

#include "api/e2b/requests.h"
#include "api/templates/handlers.h"
#include "api/templates/plans.h"
#include "base/text.h"
#include "control/catalog/catalog.h"
#include "control/catalog/names.h"

namespace sandlot::api::templates {
namespace {

constexpr int64_t kEntriesInStatus = 100;

std::string e2bBuildIdOf(const Call& call) {
  return "bld_" + lowerCase(call.parameters.at("build_id"));
}

// A sandbox's disk starts empty, but for its file system's own tables and journal.
int64_t diskWithFree(int64_t freeMib) {
  constexpr int64_t kLeastMib = 4096;
  return freeMib == 0 ? 0 : std::max(kLeastMib, freeMib + freeMib / 12 + 256);
}

vmm::Shape readE2bShape(const Field& body) {
  vmm::Shape shape;
  if (const Field cpus = body["cpuCount"]) shape.vcpus = cpus.integer(1, kMostShape.vcpus);
  if (const Field memory = body["memoryMB"])
    shape.memoryMib = memory.integer(128, kMostShape.memoryMib);
  if (const Field disk = body["minFreeDiskMb"]) {
    shape.diskMib = diskWithFree(disk.integer(0, kMostShape.diskMib / 2));
  }
  return shape;
}

json::object e2bEntryJson(const control::BuildLogEntry& entry) {
  static constexpr auto kLevels = enumNames<log::Level>("debug", "info", "warn", "error");
  return {{"timestamp", formatTime(entry.time)},
          {"level", kLevels[entry.level]},
          {"message", entry.message},
          {"step", entry.step}};
}

}  // namespace

Task<Reply> requestE2bBuild(const Call& call) {
  const json::value text = co_await e2b::readBody(call);
  const Field body(text);
  // Older clients call it an alias.
  const Field nameField = body["name"] || !body["alias"] ? body["name"] : body["alias"];
  const std::string written = lowerCase(nameField.nonEmptyText(512));
  const size_t colon = written.find(':');
  std::vector<std::string> tags = readTags(body["tags"]);
  if (colon != std::string::npos) tags.insert(tags.begin(), written.substr(colon + 1));
  if (tags.empty()) tags.emplace_back("default");

  const store::TemplateKey key{call.caller.organizationId, written.substr(0, colon)};
  if (const std::string name = control::canonicalTemplateName(key.name);
      name == "tags" || name == "aliases") {
    nameField.refuse(fmt::format("is {}, which E2B's paths keep for themselves", quote(name)));
  }
  const store::Build build = co_await call.services.catalog->reserve(key, tags, readE2bShape(body));
  json::array names;
  names.emplace_back(build.key.name);
  json::array shownTags;
  for (const std::string& tag : tags) shownTags.emplace_back(lowerCase(tag));
  const json::object answer{{"templateID", build.key.name},
                            {"buildID", e2bBuildId(build.id, "")},
                            {"public", false},
                            {"names", names},
                            {"aliases", names},
                            {"tags", shownTags}};
  co_return jsonReply(202, answer);
}

Task<Reply> startE2bBuild(const Call& call) {
  const store::TemplateKey key = keyOf(call);
  const json::value body = co_await e2b::readBody(call);
  const store::Build build = co_await call.services.catalog->build(key, e2bBuildIdOf(call));
  image::BuildPlan plan = readE2bPlan(Field(body), build.shape);
  co_await requireUploads(call, uploadsOf(plan));
  co_await call.services.catalog->startReserved(key, build.id, std::move(plan));
  co_return Reply{202};
}

Task<Reply> getE2bBuildStatus(const Call& call) {
  static constexpr auto kStates =
      enumNames<store::BuildState>("waiting", "building", "ready", "error", "error");
  const store::TemplateKey key = keyOf(call);
  const int64_t offset = e2b::readNumber(call, "logsOffset", 0, INT32_MAX).value_or(0);
  const int64_t limit =
      e2b::readNumber(call, "limit", 0, kEntriesInStatus).value_or(kEntriesInStatus);
  // In this order, so that a build is never called ended while its log still grows.
  const store::Build build = co_await call.services.catalog->build(key, e2bBuildIdOf(call));
  const auto page = co_await call.services.catalog->log(key, build.id, offset, limit, Deadline());
  json::array entries;
  for (const control::BuildLogEntry& entry : page.entries) entries.push_back(e2bEntryJson(entry));
  json::object answer{{"templateID", key.name},
                      {"buildID", e2bBuildId(build.id, "")},
                      {"status", kStates[build.state]},
                      {"logs", json::array()},
                      {"logEntries", entries}};
  if (!build.error.empty()) {
    json::object& reason = answer["reason"].emplace_object();
    reason["message"] = build.error;
    if (!build.failedStep.empty()) reason["step"] = build.failedStep;
  }
  co_return jsonReply(200, answer);
}

}  // namespace sandlot::api::templates
