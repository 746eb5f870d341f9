#include "http/server_exchange.h"

#include <boost/asio/post.hpp>

#include "base/log.h"
#include "http/tcp.h"

namespace sandlot::http {
namespace {

// An unread body up to this size is skipped to keep the connection.
constexpr uint64_t kSkippableBody = 1 << 20;
constexpr size_t kTimedPiece = 256 << 10;
constexpr std::string_view kAcknowledgement = "HTTP/1.1 102 Processing\r\n\r\n";

}  // namespace

void Accepted::cut() {
  socket->close();
  announceHangUp();
}

bool Accepted::hungUp() const {
  return socket->descriptor() < 0 || peerHasClosed(socket->descriptor());
}

std::shared_ptr<void> Accepted::onHangUp(std::function<void()> action) {
  const auto listener = std::make_shared<std::function<void()>>(std::move(action));
  std::erase_if(listeners_, [](const auto& earlier) { return earlier.expired(); });
  listeners_.push_back(listener);
  if (hungUp()) {
    announceHangUp();
  } else if (!watch_) {
    watch_ = whenPeerCloses(socket->descriptor(), [this] { announceHangUp(); });
  }
  return listener;
}

void Accepted::announceHangUp() {
  if (listeners_.empty()) return;
  boost::asio::post(loopExecutor(), [listeners = std::exchange(listeners_, {})] {
    for (const auto& listener : listeners) {
      if (const auto action = listener.lock()) (*action)();
    }
  });
}

ServerExchange::ServerExchange(Accepted& client, const ServerOptions& options)
    : client_(client),
      options_(options),
      reader_(Reader::make(*client.connection, Reader::Kind::Request)) {}

Task<> ServerExchange::refuseHead(const Error& error) {
  client_.lastRequest = true;
  return refuse(isTooLarge(error) ? 431 : 400, error);
}

Task<bool> ServerExchange::serve(const Handler& handler) {
  if (!options_.peerKey.empty()) co_await client_.connection->write(kAcknowledgement);
  co_await run(handler);
  if (client_.lastRequest) co_return false;
  co_await discardBody();
  co_return true;
}

Task<> ServerExchange::readHead() {
  const auto limit = closeAfter(client_.socket, options_.headTimeout);
  auto head = co_await reader_->readHead(options_.maxHeadBytes);
  if (!head) throw Error(Code::InvalidRequest, "the request is empty");
  head_ = std::move(*head);
  target_ = Target::parse(head_.request.target);
  if (!head_.keepAlive || head_.oldVersion) client_.lastRequest = true;
  awaitsInvitation_ = !reader_->done() && !head_.oldVersion &&
                      head_.request.headers.lists("Expect", "100-continue");
}

Task<> ServerExchange::run(const Handler& handler) {
  std::optional<Error> failure;
  try {
    co_await handler(*this);
    if (status() == 0) throw Error(Code::Internal, "the request got no response");
    if (writer_) co_await writer_->end();
  } catch (const std::exception&) {
    failure = Error::current();
  }
  const bool clientsFault = failure && failure->code() == Code::InvalidRequest;
  const bool limited = failure && failure->code() == Code::RateLimited;
  if (failure && !clientsFault && !limited && !hungUp()) {
    log::error("a {} request failed: {}", method(), failure->what());
  }
  if (status() == 0 && clientsFault) {
    co_await refuse(isTooLarge(*failure) ? 413 : 400, *failure);
  } else if (status() == 0 && limited) {
    // These may describe the answer that there was no room for.
    for (const char* name : {"Cache-Control", "Content-Encoding", "ETag"}) {
      response_.headers.remove(name);
    }
    response_.headers.set("Retry-After", "1");
    co_await refuse(429, *failure);
  } else if (status() == 0) {
    const Error hidden(Code::Internal, "the request failed; the server's log has the cause");
    co_await refuse(500, hidden);
  } else if (!writer_ || !writer_->done()) {
    abort();
  }
}

Task<> ServerExchange::refuse(int status, const Error& error) {
  const bool asJson = options_.errorJson != nullptr;
  const std::string body = asJson ? options_.errorJson(error) : error.what() + std::string("\n");
  const std::string_view type = asJson ? "application/json" : "text/plain; charset=utf-8";
  co_await respond(status, type, body);
}

Task<> ServerExchange::inviteBody() {
  if (std::exchange(awaitsInvitation_, false) && status() == 0) {
    co_await client_.connection->write("HTTP/1.1 100 Continue\r\n\r\n");
  }
}

Task<> ServerExchange::discardBody() {
  if (reader_->done()) co_return;
  const auto limit = closeAfter(client_.socket, options_.headTimeout);
  std::vector<char> buffer(16 * 1024);
  while (!reader_->done()) co_await reader_->read(buffer);
}

Task<size_t> ServerExchange::read(std::span<char> buffer) {
  co_await inviteBody();
  co_return co_await reader_->read(buffer);
}

Task<std::string> ServerExchange::readBody(size_t limit) {
  if (bodyLength().value_or(0) > limit) throw tooLarge("the body", limit);
  co_await inviteBody();
  co_return co_await reader_->readAll(limit);
}

void ServerExchange::claimResponse(int status) {
  if (response_.status != 0) throw Error(Code::Internal, "the response has already begun");
  response_.status = status;
}

void ServerExchange::prepareResponse(int status, std::optional<uint64_t> length) {
  claimResponse(status);
  Framing framing = Framing::of(length);
  if (!length && head_.oldVersion) framing = {Framing::Kind::UntilClose};
  if (status == 204 || status == 304) framing = {};
  if (awaitsInvitation_ || response_.headers.lists("Connection", "close")) {
    client_.lastRequest = true;
  }
  if (client_.lastRequest) response_.headers.set("Connection", "close");
  writer_.emplace(*client_.connection, formatHead(response_, framing),
                  method() == "HEAD" ? Framing{} : framing);
}

Task<> ServerExchange::respond(int status, std::string_view contentType, std::string_view body) {
  if (!contentType.empty()) response_.headers.set("Content-Type", contentType);
  if (!client_.lastRequest && !reader_->done()) {
    client_.lastRequest = status == 413 || bodyLength().value_or(0) > kSkippableBody;
  }
  prepareResponse(status, body.size());
  // A client that stops reading must not keep the body in memory for ever.
  do {
    const auto limit = closeAfter(client_.socket, options_.stallTimeout);
    const std::string_view piece = body.substr(0, kTimedPiece);
    co_await writer_->write(piece);
    body.remove_prefix(piece.size());
  } while (!body.empty());
}

Task<> ServerExchange::begin(int status, std::optional<uint64_t> length) {
  // The handler may read the body later, when it is too late to invite it.
  if (status < 300) co_await inviteBody();
  prepareResponse(status, length);
  co_await writer_->write(std::string_view());
}

Writer& ServerExchange::writer() {
  if (!writer_) throw Error(Code::Internal, "the response has not begun");
  return *writer_;
}

Task<> ServerExchange::write(std::string_view bytes) { co_await writer().write(bytes); }

Task<> ServerExchange::end() {
  co_await writer().end();
  if (head_.oldVersion) client_.connection->finish();
}

void ServerExchange::abort() {
  // To an HTTP/1.0 client, an orderly close would mark the body's end. Some others know a broken
  // connection only by a reset, which they get unless it would discard unsent bytes.
  const int socket = client_.socket->descriptor();
  if (head_.oldVersion || (writer_ && !writer_->done() && hasSentAll(socket))) resetOnClose(socket);
  client_.lastRequest = true;
  client_.cut();
}

Task<std::shared_ptr<Stream>> ServerExchange::switchProtocols() {
  const auto stream = takeOver();
  const std::string head = formatHead(response_, Framing());
  co_await stream->write(head);
  co_return stream;
}

std::shared_ptr<Stream> ServerExchange::takeOver() {
  claimResponse(101);
  return client_.connection;
}

}  // namespace sandlot::http
