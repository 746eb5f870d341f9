#include "cli/api_client.h"

#include "api/e2b/destination.h"
#include "base/ids.h"
#include "base/text.h"
#include "cli/saved_login.h"

namespace sandlot::cli {
namespace {

constexpr std::string_view kSandboxPrefix = "sbx_";
constexpr std::string_view kServiceDataDir = "/var/lib/sandlot";
constexpr size_t kCandidatesShown = 10;
constexpr size_t kMaxRefusalBytes = 1 << 20;

std::string withoutLastSlash(std::string text) {
  if (text.ends_with('/')) text.pop_back();
  return text;
}

Error refusal(std::string_view status, const std::string& body, const std::string& url) {
  try {
    return errorFrom(json::parse(body));
  } catch (const std::exception&) {
    return {Code::Internal, fmt::format("{} answered {}: {}", url, status, quote(trim(body)))};
  }
}

// For the failures whose cause is on this side, which the server cannot know.
Error withRemedy(const Error& error, const ServerAddress& address) {
  const bool isFromEnvironment = environmentVariable("SANDLOT_URL") == address.url;
  std::string_view remedy;
  if (error.systemError() == ECONNREFUSED) {
    remedy =
        isFromEnvironment
            ? "SANDLOT_URL names that server: start it, or unset the variable."
            : "Start that server. If a saved login names it, `sandlot admin logout` forgets it.";
  } else if (error.code() == Code::Unauthorized && !address.apiKey.empty()) {
    remedy =
        environmentVariable("SANDLOT_API_KEY")
            ? "Check SANDLOT_API_KEY; `sandlot env` prints the key of a server on this host."
            : "Log in with `sandlot admin login EMAIL`, or set SANDLOT_URL and SANDLOT_API_KEY.";
  }
  if (remedy.empty()) return error;
  return {error.code(), fmt::format("{}\n{}", error.what(), remedy), error.systemError()};
}

json::value parseAnswer(const std::string& body, const std::string& url) {
  json::error_code error;
  json::value answer = json::parse(body, error);
  if (error || !answer.is_object()) {
    throw Error(Code::Internal, url + " is not a Sandlot server; it answered " + quote(body, 80));
  }
  return answer;
}

std::vector<std::string> idsOf(const json::array& sandboxes) {
  std::vector<std::string> ids;
  for (const auto& sandbox : sandboxes) ids.push_back(getText(sandbox, "id"));
  return ids;
}

std::string onlyOne(const std::vector<std::string>& ids, const std::string& reference) {
  if (ids.size() == 1) return ids.front();
  if (ids.empty()) {
    throw Error(Code::NotFound,
                "no sandbox has the name or id " + quote(reference) + "; see `sandlot ls`");
  }
  const auto shown = std::span(ids).first(std::min(ids.size(), kCandidatesShown));
  throw Error(Code::Conflict, fmt::format("{} is ambiguous: it fits {} sandboxes. Use an id:\n  {}",
                                          quote(reference), ids.size(), fmt::join(shown, "\n  ")));
}

}  // namespace

std::optional<ServerAddress> chooseServer(const ServerFlags& flags) {
  if (flags.dataDir) return findServer(loadSettings(flags).dataDir);
  const auto url = environmentVariable("SANDLOT_URL");
  const auto key = environmentVariable("SANDLOT_API_KEY");
  const auto dataUrl = environmentVariable("SPACE_DATA_PLANE_URL");
  if (url && key) {
    return ServerAddress{
        .url = *url, .dataUrl = dataUrl.value_or(""), .apiKey = std::string(trim(*key))};
  }
  auto login = key ? std::nullopt : loadLogin();
  if (!url) return login && !flags.config ? login : findServer(loadSettings(flags).dataDir);
  // A login's token goes to no other server.
  if (!login || withoutLastSlash(login->url) != withoutLastSlash(*url)) {
    throw Error(Code::InvalidRequest,
                "SANDLOT_URL is set, but SANDLOT_API_KEY is not; set it, or run `sandlot admin "
                "login`");
  }
  login->dataUrl = dataUrl.value_or(login->dataUrl);
  return login;
}

Error noServer(const fs::path& dataDir) {
  std::string message =
      "no server is running on " + dataDir.string() + "; start one with `sandlot serve`";
  std::error_code ignored;
  if (dataDir != kServiceDataDir && fs::exists(kServiceDataDir, ignored)) {
    message += fmt::format(
        ".\nFor the system's service, first run: eval \"$(sudo sandlot env --data-dir {})\"",
        kServiceDataDir);
  }
  return {Code::ServiceUnavailable, message};
}

Error errorFrom(const json::value& body) {
  // That is how a login is refused.
  if (body.is_string()) return {Code::Unauthorized, std::string(body.get_string())};
  if (const auto* nested = body.as_object().if_contains("error")) return errorFrom(*nested);
  const auto code = kCodeNames.find(getText(body, "code"));
  Error error(code.value_or(Code::Internal), getText(body, "message"));
  if (const auto* details = body.as_object().if_contains("details");
      details && details->is_array()) {
    for (const auto& detail : details->get_array()) {
      error = error.with(getText(detail, "key"), getText(detail, "value"));
    }
  }
  return error;
}

ApiClient::ApiClient(ServerAddress address)
    : address_(std::move(address)),
      prefix_(withoutLastSlash(http::Url::parse(address_.url).target)),
      client_(http::Url::parse(address_.url)) {}

std::shared_ptr<ApiClient> ApiClient::connect(const ServerFlags& flags) {
  auto address = chooseServer(flags);
  if (!address) throw noServer(loadSettings(flags).dataDir);
  return std::make_shared<ApiClient>(std::move(*address));
}

http::RequestHead ApiClient::requestFor(std::string method, const std::string& path) const {
  const bool isWhole = path.starts_with("/admin/") || path.starts_with("/auth/");
  http::RequestHead request{std::move(method), prefix_ + (isWhole ? "" : "/v1") + path};
  if (!address_.apiKey.empty()) request.headers.add("Authorization", "Bearer " + address_.apiKey);
  return request;
}

Task<std::unique_ptr<http::Call>> ApiClient::start(std::string method, std::string path,
                                                   std::optional<uint64_t> bodyLength) {
  return client_.start(requestFor(std::move(method), path), bodyLength);
}

Task<std::unique_ptr<http::Call>> ApiClient::startEvents(std::string path,
                                                         std::string lastEventId) {
  http::RequestHead request = requestFor("GET", path);
  request.headers.add("Accept", "text/event-stream");
  if (!lastEventId.empty()) request.headers.add("Last-Event-ID", lastEventId);
  return client_.start(std::move(request));
}

Task<http::ResponseHead> ApiClient::awaitSuccess(http::Call& call) const {
  const http::ResponseHead head = co_await call.response();
  if (head.status / 100 == 2) co_return head;
  const std::string body = co_await call.readBody(kMaxRefusalBytes);
  throw refusal(std::to_string(head.status), body, address_.url);
}

Task<std::string> ApiClient::fetch(std::string method, std::string path, json::value body,
                                   bool wait) {
  http::RequestHead request = requestFor(std::move(method), path);
  if (request.method != "GET") request.headers.add("Idempotency-Key", newId("cli_"));
  // Short enough for the proxies that may stand in between.
  if (wait) request.headers.add("Prefer", "wait=50");
  std::string text;
  if (!body.is_null()) {
    request.headers.add("Content-Type", "application/json");
    text = json::serialize(body);
  }
  try {
    http::Response response = co_await client_.fetch(request, text);
    if (response.status / 100 == 2) co_return std::move(response.body);
    throw refusal(std::to_string(response.status), response.body, address_.url);
  } catch (const Error& error) {
    throw withRemedy(error, address_);
  }
}

Task<std::string> ApiClient::download(std::string path) {
  return fetch("GET", std::move(path), nullptr, false);
}

Task<json::value> ApiClient::get(std::string path) { return send("GET", std::move(path)); }

Task<json::value> ApiClient::send(std::string method, std::string path, json::value body) {
  const std::string answer = co_await fetch(method, path, body, false);
  if (answer.empty()) co_return nullptr;
  co_return parseAnswer(answer, address_.url);
}

Task<json::value> ApiClient::perform(std::string method, std::string path, json::value body) {
  const std::string answer = co_await fetch(method, path, body, true);
  const json::value accepted = parseAnswer(answer, address_.url);
  co_return co_await awaitOperation(accepted);
}

Task<json::value> ApiClient::awaitOperation(json::value accepted) {
  const std::string path = "/operations/" + getText(accepted, "operation_id");
  json::value operation = accepted.as_object()["operation"];
  while (operation.is_null() || operation.at("completed_at").is_null()) {
    const std::string answer = co_await fetch("GET", path, nullptr, true);
    operation = parseAnswer(answer, address_.url);
  }
  const std::string state = getText(operation, "state");
  if (state == "succeeded") co_return operation;
  const json::value& failure = operation.at("terminal_error");
  if (failure.is_null()) throw Error(Code::OperationFailed, "the operation ended as " + state);
  const auto code = kCodeNames.find(getText(operation, "terminal_error_code"));
  throw Error(code.value_or(Code::OperationFailed), getText(failure, "message"));
}

Task<json::array> ApiClient::listSandboxes(std::string filter) {
  return listAll("/sandboxes", std::move(filter));
}

Task<json::array> ApiClient::listAll(std::string path, std::string filter) {
  json::array all;
  for (std::string position;;) {
    const json::value page = co_await get(fmt::format("{}?limit=1000{}{}", path, filter, position));
    for (const auto& item : page.at("data").as_array()) all.push_back(item);
    const auto cursor = getOptional<std::string>(page, "next_cursor");
    if (!cursor) co_return all;
    position = "&cursor=" + http::percentEncode(*cursor);
  }
}

Task<std::string> ApiClient::findSandbox(std::string reference) {
  if (isId(reference, kSandboxPrefix)) co_return reference;
  std::vector<std::string> ids;
  if (!reference.empty()) {
    ids = idsOf(co_await listSandboxes("&name=" + http::percentEncode(reference)));
  }
  std::string start = lowerCase(reference);
  if (!start.starts_with(kSandboxPrefix)) start.insert(0, kSandboxPrefix);
  const std::string fromE2b = api::e2b::fromE2bId(reference);
  if (ids.empty() && !fromE2b.empty()) co_return fromE2b;
  if (ids.empty() && start != kSandboxPrefix) {
    ids = idsOf(co_await listSandboxes());
    std::erase_if(ids, [&](const std::string& id) { return !id.starts_with(start); });
  }
  co_return onlyOne(ids, reference);
}

Task<std::shared_ptr<http::WebSocket>> ApiClient::attach(json::value session) {
  std::string location = getText(session.at("attach"), "url");
  if (location.starts_with('/')) {
    if (address_.dataUrl.empty()) {
      throw Error(Code::InvalidRequest,
                  "commands need the server's data plane; set SPACE_DATA_PLANE_URL beside "
                  "SANDLOT_URL, or log in with --data-url");
    }
    location.insert(0, withoutLastSlash(address_.dataUrl));
  }
  const http::Url url = http::Url::parse(location);
  http::Client client(url);
  http::RequestHead request{"GET", url.target};
  request.headers.add("Authorization", "Bearer " + getText(session.at("attach"), "token"));
  const http::WebSocketOptions options;
  try {
    co_return co_await http::WebSocket::connect(client, request, options);
  } catch (const Error& error) {
    if (error.detail("status").empty()) throw;
    throw refusal(error.detail("status"), std::string(error.detail("body")), location);
  }
}

}  // namespace sandlot::cli
