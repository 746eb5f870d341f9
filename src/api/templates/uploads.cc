// The files that builds copy from.

#include <fmt/format.h>

#include "api/templates/handlers.h"
#include "api/templates/plans.h"
#include "base/crypto.h"
#include "base/text.h"
#include "control/builds/builds.h"

namespace sandlot::api::templates {
namespace {

constexpr size_t kPieceBytes = 1 << 20;
constexpr Duration kLinkLifetime = 1h;

Task<> receive(const Call& call, std::string organizationId, std::string key) {
  const auto writer = co_await call.services.builds->uploads().write(organizationId, key);
  std::string buffer(kPieceBytes, '\0');
  for (bool ended = false; !ended;) {
    size_t filled = 0;
    while (filled < buffer.size() && !ended) {
      const size_t count = co_await call.exchange.read(std::span(buffer).subspan(filled));
      filled += count;
      ended = count == 0;
    }
    co_await writer->write(std::string_view(buffer).substr(0, filled));
  }
  co_await writer->commit();
}

std::string signature(const Call& call, std::string_view organizationId, std::string_view key,
                      std::string_view expiry) {
  const json::array signedParts{"template upload", organizationId, key, expiry};
  return toHex(hmacSha256(call.services.secret, json::serialize(signedParts)));
}

// By the name under which the client reached this listener.
std::string originOf(const http::Exchange& exchange) {
  const bool secure = exchange.secure() || exchange.header("X-Forwarded-Proto") == "https";
  return fmt::format("{}://{}", secure ? "https" : "http", validUtf8(exchange.header("Host")));
}

}  // namespace

Task<> requireUploads(const Call& call, std::vector<std::string> keys) {
  for (const std::string& key : keys) {
    const bool present =
        co_await call.services.builds->uploads().has(call.caller.organizationId, key);
    if (!present) {
      throw Error(
          Code::NotFound,
          fmt::format("there is no upload {}; upload it before the build starts", quote(key)));
    }
  }
}

Task<Reply> putUpload(const Call& call) {
  const std::string key = checkedUploadKey(call.parameters.at("key"));
  co_await receive(call, call.caller.organizationId, key);
  const json::object answer{{"key", key}};
  co_return jsonReply(200, answer);
}

Task<Reply> getUpload(const Call& call) {
  const std::vector<std::string> keys{checkedUploadKey(call.parameters.at("key"))};
  co_await requireUploads(call, keys);
  const json::object answer{{"key", keys[0]}};
  co_return jsonReply(200, answer);
}

Task<Reply> getE2bUploadLink(const Call& call) {
  const store::TemplateKey owner = keyOf(call);
  const std::string hash = call.parameters.at("hash");
  const std::string key = e2bUploadKey(hash);
  const bool present = co_await call.services.builds->uploads().has(owner.organizationId, key);
  const std::string expiry =
      std::to_string(wholeSeconds((now() + kLinkLifetime).time_since_epoch()));
  const std::string url =
      fmt::format("{}/templates/{}/files/{}?organization={}&expires={}&signature={}",
                  originOf(call.exchange), owner.name, hash, owner.organizationId, expiry,
                  signature(call, owner.organizationId, key, expiry));
  const json::object answer{{"present", present}, {"url", url}};
  co_return jsonReply(201, answer);
}

Task<Reply> putE2bUpload(const Call& call) {
  const http::Target& target = call.exchange.target();
  const std::string key = e2bUploadKey(call.parameters.at("hash"));
  const std::string organizationId(target.parameter("organization").value_or(""));
  const std::string_view expiry = target.parameter("expires").value_or("");
  if (!secretsEqual(target.parameter("signature").value_or(""),
                    signature(call, organizationId, key, expiry))) {
    throw Error(Code::Unauthorized, "the upload's URL is not one that this server signed");
  }
  if (parseNumber<int64_t>(expiry).value_or(0) < wholeSeconds(now().time_since_epoch())) {
    throw Error(Code::Unauthorized, "the upload's URL has expired; ask for a new one");
  }
  co_await receive(call, organizationId, key);
  co_return Reply{200};
}

}  // namespace sandlot::api::templates
