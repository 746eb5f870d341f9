#include "api/snapshots/e2b.h"

#include "api/cursor.h"
#include "api/e2b/destination.h"
#include "api/e2b/handlers.h"
#include "api/e2b/records.h"
#include "api/e2b/requests.h"
#include "api/snapshots/records.h"
#include "api/snapshots/routes.h"
#include "control/snapshots/arguments.h"
#include "control/snapshots/reference.h"
#include "control/snapshots/snapshots.h"

namespace sandlot::api::snapshots {
namespace {

using enum Needs;
using enum IdempotencyKey;
namespace keys = control::snapshot_keys;

constexpr int64_t kMaxLimit = 100;

std::string withTag(const std::string& name) {
  return name.find(':') == std::string::npos ? name + ":default" : name;
}

// One whose name a newer one has taken goes by its id.
json::object infoOf(const std::string& id, const std::optional<std::string>& name) {
  json::array names;
  if (name) names.emplace_back(std::string(control::kSnapshotNamespace) + withTag(*name));
  return {{"snapshotID", name ? names[0] : json::value(withTag(id))}, {"names", names}};
}

Task<json::object> resultOf(const Call& call, store::Operation accepted) {
  auto ended = co_await call.services.sandboxes.operation(call.caller, accepted.id, kNever);
  if (ended.error && ended.error->detail("state") == "deleted") {
    throw control::noSuchSandbox(ended.sandboxId);
  }
  if (ended.error) throw Error(*ended.error);
  co_return std::move(ended.result);
}

json::object childError(const json::value& error) {
  const Code code = kCodeNames.find(getText(error, "code")).value();
  const bool isFull = code == Code::CapacityUnavailable;
  return {{"code", isFull || code == Code::ServiceUnavailable ? 503 : 500},
          {"error_code", isFull ? "sandbox_capacity_unavailable" : "sandbox_create_failed"},
          {"message", error.at("message")}};
}

Task<Reply> forkForE2b(const Call& call) {
  const std::string id = e2b::sandboxIdOf(call);
  const json::value text = co_await e2b::readBody(call);
  const Field body(text);
  const int64_t count = readForkCount(body["count"]);
  const Duration lifetime =
      body["timeout"] ? e2b::readTimeout(body["timeout"]) : e2b::kDefaultTimeout;
  const store::Sandbox parent = co_await call.services.sandboxes.get(call.caller, id);
  const store::IdempotencyKey noKey;
  const auto accepted =
      co_await call.services.snapshots->fork(call.caller, id, count, lifetime, noKey);
  const json::object result = co_await resultOf(call, accepted);

  json::array children;
  for (const json::value& child : result.at(keys::kResults).as_array()) {
    json::object& entry = children.emplace_back(nullptr).emplace_object();
    if (const auto childId = getOptional<std::string>(child, "sandbox_id")) {
      entry["sandbox"] = e2b::handleOf(call, *childId, parent.templateName, parent.inbound);
    } else {
      entry["error"] = childError(child.at("error"));
    }
  }
  co_return Reply{201, std::string(kJson), json::serialize(children)};
}

Task<Reply> createSnapshot(const Call& call) {
  const std::string id = e2b::sandboxIdOf(call);
  const json::value text = co_await e2b::readBody(call);
  const Field body(text);
  const auto name = readSnapshotName(body["name"]);
  const bool withMemory = body["memory"].booleanOr(true);
  const store::IdempotencyKey noKey;
  const auto accepted =
      co_await call.services.snapshots->take(call.caller, id, name, withMemory, noKey);
  const json::object result = co_await resultOf(call, accepted);
  co_return jsonReply(201, infoOf(getText(result, keys::kId), name));
}

store::SnapshotFilter readFilter(const Call& call, const Cursors& cursors) {
  const auto given = [&](std::string_view name) {
    return call.exchange.target().parameter(name).value_or("");
  };
  store::SnapshotFilter filter;
  if (!given("name").empty()) filter = control::filterFor({}, given("name"));
  if (!given("sandboxID").empty()) filter.sandboxId = e2b::fromE2bId(given("sandboxID"));
  if (!given("nextToken").empty()) filter.after = cursors.decode(given("nextToken"));
  filter.limit = e2b::readNumber(call, "limit", 1, kMaxLimit).value_or(kMaxLimit) + 1;
  return filter;
}

Task<Reply> listForE2b(const Call& call) {
  const Cursors cursors(call.services.secret, call.caller.organizationId, "e2b snapshots");
  const store::SnapshotFilter filter = readFilter(call, cursors);
  auto found = co_await call.services.snapshots->list(call.caller, filter);
  if (found.size() == filter.limit) {
    found.pop_back();
    call.exchange.responseHeaders().set("X-Next-Token", cursors.encode(found.back().id));
  }
  json::array page;
  for (store::Snapshot& snapshot : found) {
    if (snapshot.name) {
      const store::SnapshotFilter namesakes{.name = snapshot.name, .limit = 1};
      const auto newest = co_await call.services.snapshots->list(call.caller, namesakes);
      if (newest.empty() || newest[0].id != snapshot.id) snapshot.name.reset();
    }
    page.push_back(infoOf(snapshot.id, snapshot.name));
  }
  co_return e2b::arrayReply(page);
}

// clang-format off
constexpr Route kE2bRoutes[] = {
    {"POST", "/sandboxes/{id}/fork",      User,   Unused, forkForE2b},
    {"POST", "/sandboxes/{id}/snapshots", User,   Unused, createSnapshot},
    {"GET",  "/snapshots",                AnyKey, Unused, listForE2b},
};
// clang-format on

}  // namespace

void addE2bRoutes(Router& router) { addRoutes(router, kE2bRoutes); }

Task<bool> deleteAsTemplate(const Call& call, std::string reference) {
  const auto snapshot = co_await call.services.snapshots->asTemplate(call.caller, reference);
  if (snapshot) co_await call.services.snapshots->remove(call.caller, reference);
  co_return snapshot.has_value();
}

Task<std::string> templateNameFor(const Call& call, std::string reference) {
  const auto snapshot = co_await call.services.snapshots->asTemplate(call.caller, reference);
  if (snapshot) co_return snapshot->templateName;
  // In a fleet, the node that is given the sandbox may be the first to make the template.
  if (call.services.fleet != nullptr && control::isBuiltInTemplate(reference)) {
    co_return control::canonicalTemplateName(reference);
  }
  const image::Release release =
      co_await call.services.templates.resolve(call.caller.organizationId, reference);
  co_return release.name;
}

}  // namespace sandlot::api::snapshots
