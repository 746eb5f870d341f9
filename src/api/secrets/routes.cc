#include "api/secrets/routes.h"

#include "api/e2b/handlers.h"
#include "api/e2b/requests.h"
#include "api/paging.h"
#include "api/secrets/fields.h"
#include "base/ids.h"
#include "base/text.h"
#include "control/secrets/secrets.h"

namespace sandlot::api::secrets {
namespace {

using enum Needs;
using enum IdempotencyKey;

constexpr size_t kMaxRequestIdBytes = 1024;
constexpr int64_t kMaxE2bPage = 100;

json::object nativeJson(const store::Secret& secret) {
  return {{"id", secret.id},
          {"name", secret.name},
          {"version", secret.version},
          {"metadata", json::value_from(secret.metadata)},
          {"created_at", formatTime(secret.createdAt)},
          {"updated_at", formatTime(secret.updatedAt)}};
}

json::object e2bJson(const store::Secret& secret) {
  return {{"secretID", secret.id},
          {"name", secret.name},
          {"currentVersion", secret.version},
          {"metadata", json::value_from(secret.metadata)},
          {"createdAt", formatTime(secret.createdAt)},
          {"updatedAt", formatTime(secret.updatedAt)}};
}

template <json::object (*describe)(const store::Secret&)>
Task<Reply> getSecret(const Call& call) {
  const auto secret = co_await call.services.secrets->get(call.caller, call.parameters.at("name"));
  co_return jsonReply(200, describe(secret));
}

Task<Reply> deleteSecret(const Call& call) {
  co_await call.services.secrets->remove(call.caller, call.parameters.at("name"));
  co_return Reply{204};
}

Task<Reply> setSecret(const Call& call) {
  const std::string name = checkedName(call.parameters.at("name"));
  const json::value document = co_await call.readJson();
  const Field body(document);
  const std::string value = readValue(body["value"]);
  const auto metadata = readMetadata(body["metadata"]);
  const auto secret = co_await call.services.secrets->set(call.caller, name, value, metadata);
  co_return jsonReply(secret.version == 1 ? 201 : 200, nativeJson(secret));
}

Task<Reply> listSecrets(const Call& call) {
  Page page(call, "secrets");
  const auto found = co_await call.services.secrets->list(call.caller, page.after(), page.wanted());
  for (const store::Secret& secret : found) page.add(secret.name, nativeJson(secret));
  co_return page.finish();
}

Task<Reply> createReference(const Call& call) {
  const json::value document = co_await call.readJson();
  const Field body(document);
  if (const std::string_view provider = body["provider"].anyText(); provider != "local") {
    body["provider"].refuse("is " + quote(provider) +
                            ", which is not supported; store the value with `sandlot secret set`, "
                            "and send the provider \"local\" with a secret_name");
  }
  body.allowOnly({"provider", "request_id", "secret_name"});
  const std::string requestId = body["request_id"].nonEmptyText(kMaxRequestIdBytes);
  const std::string name = checkedName(body["secret_name"].anyText());
  const auto id = co_await call.services.secrets->createReference(call.caller, requestId, name);
  const json::object answer{{"credential_reference_id", id}};
  co_return jsonReply(201, answer);
}

Task<Reply> deleteReference(const Call& call) {
  const std::string id = lowerCase(call.parameters.at("id"));
  if (!isId(id, "")) throw Error(Code::InvalidRequest, quote(id) + " is not a UUID");
  co_await call.services.secrets->removeReference(call.caller, id);
  co_return Reply{204};
}

Task<Reply> createE2bSecret(const Call& call) {
  const json::value document = co_await e2b::readBody(call);
  const Field body(document);
  const std::string name = checkedName(body["name"].anyText());
  const std::string value = readValue(body["value"]);
  const StringMap metadata = readMetadata(body["metadata"]).value_or(StringMap());
  const auto secret = co_await call.services.secrets->create(call.caller, name, value, metadata);
  co_return jsonReply(201, e2bJson(secret));
}

Task<Reply> updateE2bSecret(const Call& call) {
  const json::value document = co_await e2b::readBody(call);
  const Field body(document);
  const std::string& name = call.parameters.at("name");
  const std::string value = readValue(body["value"]);
  const auto metadata = readMetadata(body["metadata"]);
  const auto secret = co_await call.services.secrets->update(call.caller, name, value, metadata);
  co_return jsonReply(200, e2bJson(secret));
}

Task<Reply> listE2bSecrets(const Call& call) {
  const auto limit =
      static_cast<size_t>(e2b::readNumber(call, "limit", 1, kMaxE2bPage).value_or(kMaxE2bPage));
  const Cursors cursors(call.services.secret, call.caller.organizationId, "secrets");
  const std::string_view token = call.exchange.target().parameter("nextToken").value_or("");
  const std::string after = token.empty() ? std::string() : cursors.decode(token);
  auto found = co_await call.services.secrets->list(call.caller, after, limit + 1);
  if (found.size() > limit) {
    found.pop_back();
    call.exchange.responseHeaders().set("X-Next-Token", cursors.encode(found.back().name));
  }
  json::array page;
  for (const store::Secret& secret : found) page.push_back(e2bJson(secret));
  co_return e2b::arrayReply(page);
}

// clang-format off
constexpr Route kNative[] = {
    {"GET",    "/v1/secrets",                    AnyKey, Unused, listSecrets},
    {"GET",    "/v1/secrets/{name}",             AnyKey, Unused, getSecret<nativeJson>},
    {"PUT",    "/v1/secrets/{name}",             User,   Unused, setSecret},
    {"DELETE", "/v1/secrets/{name}",             User,   Unused, deleteSecret},
    {"POST",   "/v1/credential-references",      User,   Unused, createReference},
    {"DELETE", "/v1/credential-references/{id}", User,   Unused, deleteReference},
};

constexpr Route kE2b[] = {
    {"GET",    "/secrets",        AnyKey, Unused, listE2bSecrets},
    {"POST",   "/secrets",        User,   Unused, createE2bSecret},
    {"GET",    "/secrets/{name}", AnyKey, Unused, getSecret<e2bJson>},
    {"POST",   "/secrets/{name}", User,   Unused, updateE2bSecret},
    {"DELETE", "/secrets/{name}", User,   Unused, deleteSecret},
};
// clang-format on

}  // namespace

void addSecretRoutes(Router& router) { addRoutes(router, kNative); }
void addE2bSecretRoutes(Router& router) { addRoutes(router, kE2b); }

}  // namespace sandlot::api::secrets
