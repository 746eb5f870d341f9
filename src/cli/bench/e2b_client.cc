#include "cli/bench/e2b_client.h"

#include <fmt/format.h>

#include "api/e2b/envd/frames.h"
#include "base/crypto.h"
#include "base/text.h"

namespace sandlot::cli {
namespace {

namespace envd = api::e2b::envd;

constexpr size_t kE2bReadSize = 128 << 10;
constexpr size_t kLongestE2bAnswer = 1 << 20;
constexpr std::string_view kBoundary = "b6a1f0c94e7d42538c1d0e9f7a3b5c21";

Task<> awaitAcceptance(http::Call& call) {
  const http::ResponseHead head = co_await call.response();
  if (head.status / 100 == 2) co_return;
  const std::string body = co_await call.readBody(kLongestE2bAnswer);
  throw Error(Code::Internal,
              fmt::format("an E2B call was answered {}: {}", head.status, quote(body)));
}

Task<std::unique_ptr<http::Call>> startAccepted(http::Client& client, http::RequestHead head,
                                                std::string body) {
  auto call = co_await client.start(head, body.size());
  co_await call->write(body);
  co_await call->end();
  co_await awaitAcceptance(*call);
  co_return call;
}

Task<std::string> fetchAccepted(http::Client& client, http::RequestHead head, std::string body) {
  const auto call = co_await startAccepted(client, head, body);
  co_return co_await call->readBody(kLongestE2bAnswer);
}

std::string fileTarget(std::string_view path) {
  return "/files?username=user&path=" + http::percentEncode(path);
}

// Returns the exit code, if this is the event that tells it.
std::optional<int> takeProcessEvent(const std::string& message, const OutputSink& sink) {
  const json::value parsed = json::parse(message);
  json::error_code absent;
  if (const json::value* data = parsed.find_pointer("/event/data/stdout", absent)) {
    sink(fromBase64(data->as_string()).value());
  } else if (const json::value* end = parsed.find_pointer("/event/end", absent)) {
    return getOptional<int>(*end, "exitCode").value_or(0);
  }
  return std::nullopt;
}

}  // namespace

Task<E2bSandbox> createForE2b(const ServerAddress& address, std::string templateName) {
  http::Client client(http::Url::parse(address.url));
  http::RequestHead head{"POST", "/sandboxes"};
  head.headers.set("X-API-KEY", address.e2bApiKey);
  head.headers.set("Content-Type", "application/json");
  const json::object request{
      {"templateID", templateName}, {"timeout", 7200}, {"allow_internet_access", false}};
  const std::string answer = co_await fetchAccepted(client, head, json::serialize(request));
  const json::value record = json::parse(answer);
  E2bSandbox sandbox{getText(record, "sandboxID"), getText(record, "envdAccessToken")};
  co_return sandbox;
}

E2bClient::E2bClient(const ServerAddress& address, E2bSandbox sandbox, uint16_t port)
    : sandbox_(std::move(sandbox)), port_(port), client_(http::Url::parse(address.dataUrl)) {}

http::RequestHead E2bClient::requestFor(std::string method, std::string target) const {
  http::RequestHead head{std::move(method), std::move(target)};
  head.headers.set("E2b-Sandbox-Id", sandbox_.id);
  head.headers.set("E2b-Sandbox-Port", std::to_string(port_));
  head.headers.set("X-Access-Token", sandbox_.token);
  return head;
}

Task<std::string> E2bClient::post(std::string target, std::string contentType, std::string body) {
  http::RequestHead head = requestFor("POST", std::move(target));
  head.headers.set("Content-Type", contentType);
  return fetchAccepted(client_, std::move(head), std::move(body));
}

Task<> E2bClient::checkHealth() {
  co_await fetchAccepted(client_, requestFor("GET", "/health"), "");
}

Runner E2bClient::runnerAs(std::string user) {
  return std::bind_front(&E2bClient::run, this, std::move(user));
}

Task<> E2bClient::run(std::string user, std::string script, OutputSink sink) {
  http::RequestHead head = requestFor("POST", "/process.Process/Start");
  head.headers.set("Authorization", "Basic " + toBase64(user + ":"));
  head.headers.set("Connect-Protocol-Version", "1");
  head.headers.set("Content-Type", "application/connect+json");
  const json::object process{{"cmd", "/bin/bash"}, {"args", json::array{"-l", "-c", script}}};
  const std::string request = json::serialize(json::object{{"process", process}, {"stdin", false}});
  const auto call =
      co_await startAccepted(client_, head, envd::encodeFrame(envd::FrameKind::Message, request));

  envd::FrameParser parser(kLongestE2bAnswer);
  std::vector<char> buffer(kE2bReadSize);
  std::optional<int> exitCode;
  while (!exitCode) {
    if (const auto message = parser.next()) {
      exitCode = takeProcessEvent(*message, sink);
      continue;
    }
    const size_t count = co_await call->read(buffer);
    if (count == 0) break;
    parser.feed({buffer.data(), count});
  }
  if (exitCode != 0) throw commandFailed(script);
  co_await call->readBody(kLongestE2bAnswer);
}

Task<> E2bClient::upload(std::string path, std::string_view content, int times) {
  http::RequestHead head = requestFor("POST", fileTarget(path));
  head.headers.set("Content-Type", fmt::format("multipart/form-data; boundary={}", kBoundary));
  std::string piece =
      fmt::format("--{}\r\nContent-Disposition: form-data; name=\"file\"; filename=\"{}\"\r\n\r\n",
                  kBoundary, path);
  const std::string closing = fmt::format("\r\n--{}--\r\n", kBoundary);
  const size_t length = piece.size() + times * content.size() + closing.size();
  const auto call = co_await client_.start(head, length);
  for (int left = times; left > 0; --left) {
    piece.append(content).append(left == 1 ? closing : "");
    co_await call->write(piece);
    piece.clear();
  }
  co_await call->end();
  co_await awaitAcceptance(*call);
  co_await call->readBody(kLongestE2bAnswer);
}

Task<> E2bClient::download(std::string path, OutputSink sink) {
  const auto call = co_await startAccepted(client_, requestFor("GET", fileTarget(path)), "");
  std::vector<char> buffer(kE2bReadSize);
  while (true) {
    const size_t count = co_await call->read(buffer);
    if (count == 0) break;
    sink({buffer.data(), count});
  }
}

}  // namespace sandlot::cli
