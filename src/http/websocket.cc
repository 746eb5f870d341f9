#include "http/websocket.h"

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/beast/websocket/stream.hpp>

#include "http/connection.h"
#include "http/writer.h"

namespace sandlot::http {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
using beast::error_code;

constexpr Duration kCloseTime = 5s;
// Megabytes may wait in the sockets for a slow client, whose next ping would reset a connection
// that was closed, and so discard them.
constexpr Duration kTailTime = 10min;
constexpr size_t kNoTailBytes = 64 * 1024;
constexpr size_t kWriteBytes = 64 * 1024;
constexpr auto kOutcome = asio::as_tuple(asio::use_awaitable);

using Completion = std::function<void(error_code, size_t)>;

// Completes through the loop and never inside this call, as Asio's rules demand.
void complete(Task<size_t> task, Completion completion) {
  asio::co_spawn(loopExecutor(), std::move(task),
                 [completion = std::move(completion)](std::exception_ptr failure, size_t count) {
                   if (failure) return completion(asio::error::connection_reset, 0);
                   completion(count == 0 ? asio::error::eof : error_code(), count);
                 });
}

// One type for all of Beast's handlers, so that the rest is compiled once.
template <typename Handler>
Completion erased(Handler handler) {
  return [shared = std::make_shared<Handler>(std::move(handler))](error_code error, size_t count) {
    (*shared)(error, count);
  };
}

Task<size_t> readFrom(std::shared_ptr<Stream> stream, std::span<char> buffer) {
  co_return co_await stream->read(buffer);
}

Task<size_t> writeTo(std::shared_ptr<Stream> stream, std::string bytes) {
  co_await stream->write(bytes);
  co_return bytes.size();
}

Task<size_t> tearDown(std::shared_ptr<Stream> stream) {
  co_await closeGently(stream, kCloseTime);
  co_return 0;
}

// A Stream as the AsyncStream that Beast wants.
struct Adapter {
  using executor_type = asio::any_io_executor;
  executor_type get_executor() const { return loopExecutor(); }

  template <typename Buffers, typename Handler>
  void async_read_some(const Buffers& buffers, Handler handler) {
    std::span<char> first;
    for (const asio::mutable_buffer buffer : beast::buffers_range_ref(buffers)) {
      if (first.empty()) first = {static_cast<char*>(buffer.data()), buffer.size()};
    }
    complete(readFrom(stream, first), erased(std::move(handler)));
  }

  template <typename Buffers, typename Handler>
  void async_write_some(const Buffers& buffers, Handler handler) {
    std::string bytes(std::min(asio::buffer_size(buffers), kWriteBytes), '\0');
    asio::buffer_copy(asio::buffer(bytes), buffers);
    complete(writeTo(stream, std::move(bytes)), erased(std::move(handler)));
  }

  friend void beast_close_socket(Adapter& adapter) { adapter.stream->close(); }

  template <typename Handler>
  friend void async_teardown(beast::role_type, Adapter& adapter, Handler&& handler) {
    complete(tearDown(adapter.stream),
             erased([handler = std::forward<Handler>(handler)](error_code, size_t) mutable {
               handler(error_code());
             }));
  }

  std::shared_ptr<Stream> stream;
};

class BeastSocket final : public WebSocket, public std::enable_shared_from_this<BeastSocket> {
 public:
  BeastSocket(std::shared_ptr<Stream> stream, WebSocketOptions options)
      : stream_(std::move(stream)),
        socket_(Adapter{stream_}),
        subprotocol_(std::move(options.subprotocol)) {
    socket_.read_message_max(options.maxMessageBytes);
    socket_.auto_fragment(false);
    socket_.write_buffer_bytes(kWriteBytes);
  }
  ~BeastSocket() override { abort(); }

  Task<> answer(const Exchange& exchange, const Headers& headers) {
    beast::http::request<beast::http::empty_body> request(beast::http::verb::get, "/", 11);
    request.set("Connection", "upgrade");
    request.set("Upgrade", "websocket");
    for (const char* name : {"Host", "Sec-WebSocket-Key", "Sec-WebSocket-Version"}) {
      request.set(name, exchange.header(name));
    }
    decorateWith(headers);
    isServer_ = true;
    const auto [error] = co_await socket_.async_accept(request, kOutcome);
    check(error, "accept a WebSocket");
  }

  Task<> ask(const RequestHead& request, const std::string& host) {
    decorateWith(request.headers);
    beast::websocket::response_type response;
    const auto [error] = co_await socket_.async_handshake(response, host, request.target, kOutcome);
    if (error == beast::websocket::error::upgrade_declined) {
      const std::string status = std::to_string(response.result_int());
      throw Error(Code::ServiceUnavailable, "the server refused a WebSocket with status " + status)
          .with("status", status)
          .with("body", response.body());
    }
    check(error, "open a WebSocket");
    subprotocol_ = response["Sec-WebSocket-Protocol"];
  }

  Task<std::optional<Message>> read() override {
    const auto self = shared_from_this();
    Message message;
    auto buffer = asio::dynamic_buffer(message.data);
    const auto [error, count] = co_await socket_.async_read(buffer, kOutcome);
    if (error) co_return std::nullopt;
    message.data.resize(count);
    message.binary = socket_.got_binary();
    co_return std::move(message);
  }

  void limitMessages(size_t bytes) override { socket_.read_message_max(bytes); }

  Task<> sendText(std::string_view text) override { return send(text, false); }
  Task<> sendBinary(std::string_view bytes) override { return send(bytes, true); }

  Task<> close(uint16_t code, std::string_view reason) override {
    const auto self = shared_from_this();
    const bool hasTail = isServer_ && code == close_code::kNormal && sent_ > kNoTailBytes;
    const auto limit = closeAfter(stream_, hasTail ? kTailTime : kCloseTime);
    const auto turn = co_await sending_.lock();
    if (!socket_.is_open()) co_return;
    beast::websocket::close_reason farewell(code);
    // A longer reason does not fit, and cutting it could split a character.
    if (reason.size() <= farewell.reason.max_size()) {
      farewell.reason.assign(reason.data(), reason.size());
    }
    co_await socket_.async_close(farewell, kOutcome);
  }

  void abort() override { stream_->close(); }

  uint16_t closeCode() const override {
    return socket_.reason() ? socket_.reason().code : close_code::kAbnormal;
  }
  const std::string& subprotocol() const override { return subprotocol_; }

 private:
  static void check(error_code error, const std::string& action) {
    if (error) throw Error(Code::ServiceUnavailable, "cannot " + action + ": " + error.message());
  }

  void decorateWith(Headers headers) {
    if (!subprotocol_.empty()) headers.set("Sec-WebSocket-Protocol", subprotocol_);
    socket_.set_option(beast::websocket::stream_base::decorator([headers](auto& message) {
      for (const auto& [name, value] : headers) message.erase(name);
      for (const auto& [name, value] : headers) message.insert(name, value);
    }));
  }

  Task<> send(std::string_view bytes, bool binary) {
    const auto self = shared_from_this();
    const auto turn = co_await sending_.lock();
    socket_.binary(binary);
    sent_ += bytes.size();
    const auto [error, count] = co_await socket_.async_write(asio::buffer(bytes), kOutcome);
    check(error, "send on the WebSocket");
  }

  std::shared_ptr<Stream> stream_;
  beast::websocket::stream<Adapter, false> socket_;
  std::string subprotocol_;
  Mutex sending_;
  bool isServer_ = false;
  uint64_t sent_ = 0;
};

}  // namespace

bool WebSocket::isRequested(const Exchange& exchange) {
  const Headers& headers = exchange.request().headers;
  return exchange.method() == "GET" && headers.lists("Connection", "upgrade") &&
         headers.lists("Upgrade", "websocket");
}

Task<std::shared_ptr<WebSocket>> WebSocket::accept(Exchange& exchange, WebSocketOptions options) {
  constexpr size_t kKeyLength = 24;
  if (!isRequested(exchange) || exchange.header("Sec-WebSocket-Version") != "13" ||
      exchange.header("Sec-WebSocket-Key").size() != kKeyLength) {
    throw Error(Code::InvalidRequest, "this route needs a WebSocket handshake, of version 13");
  }
  const auto socket = std::make_shared<BeastSocket>(exchange.takeOver(), std::move(options));
  co_await socket->answer(exchange, exchange.responseHeaders());
  co_return socket;
}

Task<std::shared_ptr<WebSocket>> WebSocket::connect(Client& client, RequestHead request,
                                                    WebSocketOptions options) {
  request.method = "GET";
  checkRequestLine(request);
  const auto stream = co_await client.dial();
  const auto socket = std::make_shared<BeastSocket>(stream, std::move(options));
  co_await socket->ask(request, client.host());
  co_return socket;
}

}  // namespace sandlot::http
