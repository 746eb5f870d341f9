#include "api/native/files/request.h"

#include "api/refusal.h"
#include "base/log.h"
#include "base/text.h"

namespace sandlot::api::native {
namespace {

constexpr size_t kMaxPathBytes = 4095;
constexpr size_t kMaxUserBytes = 256;

std::string readParameter(const Call& call, std::string_view name, size_t mostBytes) {
  const std::string_view text = call.exchange.target().parameter(name).value_or("");
  if (text.size() > mostBytes) {
    throw badParameter(name, fmt::format("may be at most {} bytes long", mostBytes));
  }
  if (text.find('\0') != std::string_view::npos) {
    throw badParameter(name, "must not contain a NUL character");
  }
  return std::string(text);
}

}  // namespace

Task<Reply> withFileErrors(const Call& call, Task<Reply> (*handler)(const Call&)) {
  try {
    co_return co_await handler(call);
  } catch (const Error& error) {
    if (call.exchange.status() != 0 && !call.exchange.hungUp()) {
      log::warning("a download from {} was cut: {}", call.sandboxId(), quote(error.what(), 1024));
    }
    const int number = error.systemError();
    if (number == ENOENT) throw error.with("resource", "path");
    if (number != ENOSPC && number != EDQUOT) throw;
    throw Error(Code::FailedPrecondition,
                fmt::format("{}; remove files, or use a sandbox with a larger resources.disk_mib",
                            error.what()));
  }
}

std::string readPath(const Field& field) { return field.nonEmptyText(kMaxPathBytes); }

std::string readUser(const Field& body) { return body["user"].textOrEmpty(kMaxUserBytes); }

Place placeInBody(const Field& body) {
  std::string path = readPath(body["path"]);
  return {std::move(path), readUser(body)};
}

Place placeInQuery(const Call& call) {
  std::string path = readParameter(call, "path", kMaxPathBytes);
  if (path.empty()) throw badParameter("path", "is required, as in ?path=/tmp/data");
  return {std::move(path), readParameter(call, "user", kMaxUserBytes)};
}

Error badParameter(std::string_view name, std::string_view problem) {
  return Error(Code::InvalidRequest, fmt::format("the query's {} {}", name, problem))
      .with("field", name);
}

void requirePlainBody(const Call& call, std::string_view accepted) {
  const http::Headers& headers = call.exchange.request().headers;
  if (headers.find("Content-Range")) throw notSupported("Content-Range on an upload");
  const std::string coding = lowerCase(headers.get("Content-Encoding"));
  if (!coding.empty() && coding != "identity" && coding != accepted) {
    throw Refusal(415, "the Content-Encoding " + quote(coding) +
                           " is not supported here; send the bytes as they are");
  }
  if (headers.mediaType() == "multipart/form-data") {
    throw Refusal(415, "a form is not supported here; send the bytes as the body, as curl -T does");
  }
}

tar::Source bodyOf(const Call& call) {
  return [&exchange = call.exchange](std::span<char> buffer) { return exchange.read(buffer); };
}

Task<link::Agent> reachAgent(const Call& call) {
  const control::Access access = co_await call.reachSandbox();
  co_return access.agent;
}

Task<link::Files> reachFiles(const Call& call, std::string user) {
  const link::Agent agent = co_await reachAgent(call);
  const link::Actor actor{std::move(user), link::Rights::User};
  co_return link::Files(agent, actor);
}

Task<> claimKey(const Call& call, const json::object& parsed) {
  call.sandboxId();  // A malformed id must not use the key up.
  return call.services.tenants.claimIdempotencyKey(call.caller, call.key(parsed));
}

Reply replyWith(std::string_view name, json::value value) {
  json::object body;
  body[name] = std::move(value);
  return jsonReply(200, body);
}

Task<> beginDownload(const Call& call, int status, std::string_view type,
                     std::optional<uint64_t> length) {
  http::Headers& headers = call.exchange.responseHeaders();
  headers.set("Content-Type", type);
  headers.set("X-Content-Type-Options", "nosniff");
  headers.set("Cache-Control", "no-store");
  return call.exchange.begin(status, length);
}

Task<> Opening::readBeyond(size_t size) {
  while (!whole && bytes.size() <= size) {
    const std::string piece = co_await reader->next();
    whole = piece.empty();
    bytes += piece;
  }
}

}  // namespace sandlot::api::native
