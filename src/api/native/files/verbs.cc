// The verbs that look at, make, move or remove a name.

#include "api/native/files/replay.h"
#include "api/native/files/request.h"
#include "api/tar/entry.h"
#include "base/text.h"
#include "http/budget.h"

namespace sandlot::api::native {
namespace {

constexpr size_t kMaxEntries = 10000;
constexpr size_t kMaxListedBytes = 16 << 20;
// In memory: an entry as an object, and a byte of a name as its longest escape.
constexpr size_t kEntryCost = 1024;
constexpr size_t kNameByteCost = 12;
constexpr int64_t kMaxDepth = 2048;  // No path is deeper.
constexpr auto kTypeNames = enumNames<link::FileType>("file", "directory", "symlink", "other");

json::object toJson(const link::FileEntry& entry) {
  const link::FileStatus& status = entry.status;
  return {{"path", validUtf8(entry.path)},
          {"name", validUtf8(entry.path == "/" ? entry.path : tar::lastPartOf(entry.path))},
          {"file_type", kTypeNames[status.type]},
          {"size_bytes", status.size},
          {"mode", status.mode},
          {"modified_at", formatTime(status.modified)},
          {"owner_uid", status.uid},
          {"owner_gid", status.gid},
          {"symlink_target", textOrNull(entry.linkText)},
          {"link_count", status.links}};
}

json::object describe(const Place& place, json::value option) {
  return {{"path", place.path}, {"user", place.user}, {"option", std::move(option)}};
}

}  // namespace

Task<Reply> statFile(const Call& call) {
  const json::value body = co_await call.readJson();
  const Place place = placeInBody(Field(body));
  const link::Files files = co_await reachFiles(call, place.user);
  const link::FileEntry entry = co_await files.stat(place.path);
  co_return replyWith("entry", toJson(entry));
}

Task<Reply> listFiles(const Call& call) {
  const json::value body = co_await call.readJson();
  const Place place = placeInBody(Field(body));
  const Field depth = Field(body)["depth"];
  const auto levels = static_cast<uint32_t>(depth ? depth.integer(1, kMaxDepth) : 1);
  const link::Files files = co_await reachFiles(call, place.user);
  const auto reader = files.list(place.path, levels);
  json::array entries;
  bool truncated = false;
  for (size_t bytes = 0;;) {
    const auto entry = co_await reader->next();
    if (!entry) break;
    bytes += entry->path.size() + entry->linkText.size();
    truncated = entries.size() == kMaxEntries || bytes > kMaxListedBytes;
    if (truncated) break;
    call.exchange.holding()->raiseTo(kEntryCost * entries.size() + kNameByteCost * bytes);
    entries.push_back(toJson(*entry));
  }
  json::object answer;
  answer["entries"] = std::move(entries);
  answer["truncated"] = truncated;
  co_return jsonReply(200, answer);
}

Task<Reply> makeFolder(const Call& call) {
  const json::value body = co_await call.readJson();
  const Place place = placeInBody(Field(body));
  const bool parents = Field(body)["parents"].booleanOr(true);
  co_await claimKey(call, describe(place, parents));
  const link::Files files = co_await reachFiles(call, place.user);
  co_await files.makeFolder(place.path, parents);
  co_return replyWith("ok", true);
}

Task<Reply> removeFile(const Call& call) {
  const json::value body = co_await call.readJson();
  const Place place = placeInBody(Field(body));
  const bool recursive = Field(body)["recursive"].booleanOr(false);
  co_await claimKey(call, describe(place, recursive));
  const link::Files files = co_await reachFiles(call, place.user);
  co_await files.remove(place.path, recursive);
  co_return replyWith("ok", true);
}

Task<Reply> renameFile(const Call& call) {
  const json::value body = co_await call.readJson();
  const std::string from = readPath(Field(body)["old_path"]);
  const std::string to = readPath(Field(body)["new_path"]);
  const Place place{from, readUser(Field(body))};
  const json::object parsed = describe(place, json::value(to));
  const auto attempt = co_await Attempt::begin(call, parsed);
  if (attempt->done() == 0) {
    Progress& progress = attempt->resume();
    const link::Files files = co_await reachFiles(call, place.user);
    co_await files.rename(from, to, false);
    ++progress.done;
  }
  co_return replyWith("ok", true);
}

}  // namespace sandlot::api::native
