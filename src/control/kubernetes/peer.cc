#include "control/kubernetes/peer.h"

#include <fmt/format.h>

#include "base/defer.h"
#include "base/text.h"
#include "base/watchdog.h"
#include "http/tcp.h"
#include "http/tls.h"

namespace sandlot::control::kubernetes {
namespace {

constexpr size_t kMaxAnswerBytes = 128 << 20;
constexpr Duration kHandshakePatience = 10s;

// A request under way. It outlives a caller that has given up on it.
struct Flight {
  http::RequestHead head;
  std::string body;
  Peer::LineReader reader;
  http::Call* call = nullptr;
  bool abandoned = false;
  bool ended = false;
  std::string answer;
  std::optional<Error> failure;
  Signal changed;
};

Task<std::shared_ptr<Stream>> dialPeer(Peer::Access access) {
  if (!access.url.secure) co_return co_await http::connectTcp(access.url.endpoint);
  const http::TlsContext context = co_await offload([&] {
    return access.checksCertificate ? http::clientContext(access.caFile)
                                    : http::unverifyingClientContext();
  });
  const auto stream = co_await http::connectTcp(access.url.endpoint);
  const Watchdog tooSlow(after(kHandshakePatience), [&] { stream->close(); });
  co_return co_await http::connectTls(stream, context, access.url.endpoint.host);
}

Task<> readLines(Flight& flight) {
  std::string pending;
  std::vector<char> buffer(64 << 10);
  while (true) {
    const size_t count = co_await flight.call->read(buffer);
    if (count == 0 || flight.abandoned) co_return;
    pending.append(buffer.data(), count);
    if (pending.size() > kMaxAnswerBytes) throw http::tooLarge("an event", kMaxAnswerBytes);
    size_t start = 0;
    for (size_t end = 0; (end = pending.find('\n', start)) != std::string::npos; start = end + 1) {
      flight.reader(std::string_view(pending).substr(start, end - start));
    }
    pending.erase(0, start);
  }
}

Task<> converse(http::Client& client, Flight& flight) {
  const auto call = co_await client.start(flight.head, flight.body.size());
  if (flight.abandoned) co_return call->abort();
  flight.call = call.get();
  const Defer forget([&] { flight.call = nullptr; });
  co_await call->write(flight.body);
  const http::ResponseHead head = co_await call->response();
  const bool succeeded = head.status / 100 == 2;
  if (succeeded && flight.reader) co_return co_await readLines(flight);
  flight.answer = co_await call->readBody(kMaxAnswerBytes);
  if (succeeded) co_return;
  json::error_code notJson;
  throw refusal(head.status, textAt(json::parse(flight.answer, notJson), "/message"))
      .with("retry_after", head.headers.get("Retry-After"));
}

Task<> fly(std::shared_ptr<http::Client> client, std::shared_ptr<Flight> flight) {
  flight->failure = co_await attempt(converse(*client, *flight));
  flight->ended = true;
  flight->changed.notify();
}

Code codeOf(int64_t status) {
  switch (status) {
    case 400:
    case 413:
    case 422: return Code::InvalidRequest;
    case 401: return Code::Unauthorized;
    case 403: return Code::Forbidden;
    case 404: return Code::NotFound;
    case 409: return Code::Conflict;
    default: return Code::ServiceUnavailable;
  }
}

}  // namespace

Peer::Peer(Access access) : access_(std::move(access)) { connectAnew(); }

void Peer::connectAnew() {
  client_ = std::make_shared<http::Client>([access = access_] { return dialPeer(access); },
                                           access_.url.authority);
}

Task<json::value> Peer::send(Request request, std::stop_token stop) {
  const LineReader none;
  const std::string answer = co_await exchange(std::move(request), none, stop);
  co_return json::parse(answer);
}

Task<json::value> Peer::get(std::string target, std::stop_token stop) {
  return send({.target = std::move(target)}, std::move(stop));
}

Task<> Peer::follow(Request request, LineReader reader, std::stop_token stop) {
  co_await exchange(std::move(request), std::move(reader), stop);
}

Task<http::RequestHead> Peer::headOf(const Request& request) {
  std::string token = access_.token;
  if (!access_.tokenFile.empty()) {
    token = co_await offload([&] { return readFile(access_.tokenFile); });
  }
  std::string_view prefix = access_.url.target;
  if (prefix.ends_with('/')) prefix.remove_suffix(1);
  http::RequestHead head{request.method, std::string(prefix) + request.target};
  head.headers.add("Authorization", fmt::format("Bearer {}", trim(token)));
  head.headers.add("Accept", "application/json");
  head.headers.add("User-Agent", "sandlot");
  if (!request.body.is_null()) head.headers.add("Content-Type", "application/json");
  if (!request.prefer.empty()) head.headers.add("Prefer", request.prefer);
  co_return head;
}

Task<std::string> Peer::exchange(Request request, LineReader reader, std::stop_token stop) {
  const Deadline deadline = after(request.patience);
  const auto flight = std::make_shared<Flight>();
  flight->head = co_await headOf(request);
  if (!request.body.is_null()) flight->body = json::serialize(request.body);
  flight->reader = std::move(reader);
  const std::stop_callback wake(stop, [&] { flight->changed.notify(); });
  if (!stop.stop_requested()) spawn(fly(client_, flight));
  while (!flight->ended && !stop.stop_requested() && Deadline::clock::now() < deadline) {
    co_await flight->changed.wait(deadline);
  }
  if (flight->ended && !flight->failure) co_return std::move(flight->answer);
  if (flight->failure && !flight->failure->detail("status").empty()) throw Error(*flight->failure);
  flight->abandoned = true;
  if (flight->call != nullptr) flight->call->abort();
  // Connections that are kept may be as dead as this one.
  connectAnew();
  const std::string cause = flight->failure ? flight->failure->what() : "no answer in time";
  throw Error(Code::ServiceUnavailable, fmt::format("{}: {}", access_.url.authority, cause));
}

Error refusal(int64_t status, std::string_view message) {
  const std::string text =
      message.empty() ? fmt::format("the answer was HTTP {}", status) : std::string(message);
  return Error(codeOf(status), text).with("status", std::to_string(status));
}

const json::value& valueAt(const json::value& object, std::string_view pointer) {
  static const json::value kNothing;
  json::error_code absent;
  const json::value* found = object.find_pointer(pointer, absent);
  return found != nullptr ? *found : kNothing;
}

std::string textAt(const json::value& object, std::string_view pointer) {
  const json::string* text = valueAt(object, pointer).if_string();
  return text != nullptr ? std::string(*text) : "";
}

int64_t numberAt(const json::value& object, std::string_view pointer) {
  const int64_t* number = valueAt(object, pointer).if_int64();
  return number != nullptr ? *number : 0;
}

}  // namespace sandlot::control::kubernetes
