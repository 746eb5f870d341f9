// Change tracking.

#include <set>

#include "api/native/files/request.h"
#include "base/text.h"
#include "link/host/watchers.h"

namespace sandlot::api::native {
namespace {

constexpr size_t kMaxRoots = 64;
constexpr size_t kMaxGlobs = 256;
constexpr size_t kMaxGlobBytes = 1024;
constexpr int64_t kMaxWindowSeconds = 999'999'999;
constexpr auto kKindNames =
    enumNames<link::FileEventKind>("created", "modified", "removed", "renamed", "chmod", "unknown");

std::vector<std::string> readGlobs(const Field& field) {
  std::vector<std::string> globs;
  if (!field) return globs;
  for (const Field& glob : field.items(0, kMaxGlobs)) {
    globs.push_back(glob.nonEmptyText(kMaxGlobBytes));
  }
  return globs;
}

link::ChangeTracking readTracking(const Field& body) {
  link::ChangeTracking tracking;
  tracking.enabled = body["enabled"].booleanOr(true);
  if (const Field roots = body["roots"]) {
    for (const Field& root : roots.items(0, kMaxRoots)) tracking.roots.push_back(readPath(root));
  }
  tracking.include = readGlobs(body["include_globs"]);
  tracking.exclude = readGlobs(body["exclude_globs"]);
  tracking.defaultExcludes = body["use_default_excludes"].booleanOr(true);
  return tracking;
}

json::object describe(const link::ChangeTracking& tracking, const std::string& user) {
  return {{"user", user},
          {"enabled", tracking.enabled},
          {"roots", json::value_from(tracking.roots)},
          {"include", json::value_from(tracking.include)},
          {"exclude", json::value_from(tracking.exclude)},
          {"default_excludes", tracking.defaultExcludes}};
}

link::ChangeQuery readQuery(const Field& body) {
  const Field window = body["window_seconds"];
  const Field since = body["since"];
  const Field cursor = body["cursor"];
  if ((window ? 1 : 0) + (since ? 1 : 0) + (cursor ? 1 : 0) != 1) {
    body.refuse("must have exactly one of window_seconds, since and cursor");
  }
  link::ChangeQuery query;
  if (window) query.since = now() - 1s * window.integer(1, kMaxWindowSeconds);
  if (since) {
    query.since = parseTime(since.anyText());
    if (!query.since) since.refuse("must be an RFC 3339 time, such as 2030-01-31T12:00:00Z");
  }
  if (cursor) {
    query.cursor = parseNumber<uint64_t>(cursor.anyText());
    if (!query.cursor) cursor.refuse("must be the cursor of an earlier answer");
  }
  return query;
}

json::object summaryOf(const link::Changes& changes) {
  return {{"monitoring_enabled", changes.enabled},
          {"observed_since", timeOrNull(changes.observedSince)}};
}

json::object toJson(const link::ChangedFile& file) {
  json::array kinds;
  for (const auto kind : std::set(file.kinds.begin(), file.kinds.end())) {
    kinds.emplace_back(kKindNames[kind]);
  }
  return {{"path", validUtf8(file.path)},
          {"root", textOrNull(file.root)},
          {"last_modified_at", formatTime(file.modified)},
          {"kinds", std::move(kinds)}};
}

Task<Reply> track(const Call& call, link::ChangeTracking tracking, std::string user) {
  co_await claimKey(call, describe(tracking, user));
  const link::Agent agent = co_await reachAgent(call);
  if (!tracking.enabled) tracking.roots.clear();
  const link::Actor actor{std::move(user)};
  const link::Files files(agent, actor);
  for (std::string& root : tracking.roots) {
    const link::FileEntry entry = co_await files.stat(root);
    root = entry.path;
  }
  const link::Changes changes = co_await link::Watchers(agent).trackChanges(tracking);
  co_return jsonReply(200, summaryOf(changes));
}

}  // namespace

Task<Reply> enableChanges(const Call& call) {
  const json::value body = co_await call.readJson();
  co_return co_await track(call, readTracking(Field(body)), readUser(Field(body)));
}

Task<Reply> disableChanges(const Call& call) {
  return track(call, link::ChangeTracking{.enabled = false}, "");
}

Task<Reply> listModified(const Call& call) {
  const json::value body = co_await call.readJson();
  const link::ChangeQuery query = readQuery(Field(body));
  const link::Agent agent = co_await reachAgent(call);
  const link::Changes changes = co_await link::Watchers(agent).changes(query);
  json::object answer = summaryOf(changes);
  json::array& files = answer["files"].emplace_array();
  for (const link::ChangedFile& file : changes.files) files.push_back(toJson(file));
  answer["retained_since"] = timeOrNull(changes.retainedSince);
  answer["cursor"] = std::to_string(changes.cursor);
  answer["overflowed"] = changes.overflowed;
  co_return jsonReply(200, answer);
}

}  // namespace sandlot::api::native
