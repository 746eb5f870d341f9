#include "api/native/websocket.h"

#include "api/native/client_frames.h"
#include "api/native/events.h"
#include "base/defer.h"

namespace sandlot::api::native {
namespace {

namespace event = control::event;
using Socket = std::shared_ptr<http::WebSocket>;

constexpr Duration kTokenPatience = 5s;
constexpr size_t kMaxAttachFrameBytes = 16 << 10;
constexpr size_t kMaxUnauthenticatedPerAddress = 64;
// How long the news of an exit waits for the answer to the frame that caused it.
constexpr Duration kAnswerPatience = 2s;

// A reason to turn away a socket that is open already.
class Rejection : public Error {
 public:
  Rejection(std::string_view eventCode, const Error& error) : Error(error), eventCode_(eventCode) {}
  Rejection(std::string_view eventCode, const std::string& message)
      : Rejection(eventCode, Error(Code::InvalidRequest, message)) {}

  std::string_view eventCode() const { return eventCode_; }

 private:
  std::string_view eventCode_;
};

std::string_view eventCodeOf(const Error& error) {
  if (error.detail("reason") == "already_attached") return "session_already_attached";
  switch (error.code()) {
    case Code::InvalidRequest: return "attach_frame_invalid";
    case Code::Unauthorized: return "invalid_token";
    case Code::Forbidden: return "forbidden";
    case Code::NotFound: return "session_not_found";
    case Code::RateLimited: return "too_many_attached_streams";
    case Code::Conflict:
    case Code::ServiceUnavailable: return "session_not_ready";
    default: return "internal";
  }
}

struct FirstFrame {
  std::optional<http::WebSocket::Message> message;
  bool read = false;
  Signal arrived;
};

Task<> readFirstFrame(Socket socket, std::shared_ptr<FirstFrame> first) {
  socket->limitMessages(kMaxAttachFrameBytes);
  first->message = co_await socket->read();
  socket->limitMessages(http::WebSocketOptions().maxMessageBytes);
  first->read = true;
  first->arrived.notify();
}

std::string tokenIn(const http::WebSocket::Message& message) {
  if (message.binary) {
    throw Rejection("binary_client_frames_not_supported", "send the attach frame as JSON text");
  }
  const json::value document = parseJson(message.data);
  const Field frame(document);
  if (frame["type"].anyText() != "attach") {
    throw Rejection("attach_required", R"(the first frame must be {"type":"attach","token":...})");
  }
  return std::string(frame["token"].anyText());
}

Task<store::Session> authenticateByFrame(const Call& call, Socket socket) {
  static std::map<std::string, size_t> waiting;
  const std::string address = call.exchange.peer().host;
  const size_t count = ++waiting[address];
  const Defer leave([&] {
    if (--waiting[address] == 0) waiting.erase(address);
  });
  if (count > kMaxUnauthenticatedPerAddress) {
    throw Rejection("too_many_unauthenticated_sockets",
                    Error(Code::RateLimited,
                          "this address has 64 sockets that have sent no token; send it at once"));
  }
  const auto first = std::make_shared<FirstFrame>();
  spawn(readFirstFrame(socket, first));
  if (!first->read) co_await first->arrived.wait(after(kTokenPatience));
  if (!first->message) {
    throw Rejection("attach_deadline_exceeded", "send the attach frame within 5 seconds");
  }
  const std::string token = tokenIn(*first->message);
  const std::string id = call.sessionId();
  co_return co_await call.services.sessions.authenticate(id, token);
}

Task<> turnAway(const Call& call, Socket socket, Rejection rejection) {
  const http::Event error = errorEvent(rejection.eventCode(), rejection);
  const http::Event closed =
      encodeEvent(call.sessionId(), event::Closed{event::CloseReason::Error});
  co_await socket->sendText(error.data);
  co_await socket->sendText(closed.data);
  co_await socket->close(http::close_code::kPolicyViolation, rejection.eventCode());
}

Task<> converse(http::Exchange& exchange, Socket socket,
                std::shared_ptr<control::Attachment> attachment) {
  const auto frames = std::make_shared<ClientFrames>(socket, attachment);
  const Defer detach([&] {
    attachment->close(event::CloseReason::Client);
    frames->abandon();
  });
  // While the input's queue is full nobody reads the socket, and so nobody would see it end.
  std::optional<Watchdog> lastFrames;
  const auto watch = exchange.onHangUp([&] {
    lastFrames.emplace(after(1s), [&] { attachment->close(event::CloseReason::Client); });
  });
  while (true) {
    const auto next = co_await attachment->next();
    if (std::holds_alternative<event::ProcessExited>(*next)) {
      co_await frames->settle(after(kAnswerPatience));
    }
    const http::Event encoded = encodeEvent(attachment->sessionId(), *next);
    co_await socket->sendText(encoded.data);
    if (std::holds_alternative<event::Attached>(*next)) frames->start();
    if (const auto* closed = std::get_if<event::Closed>(&*next)) {
      const bool draining = closed->reason == event::CloseReason::Draining;
      const uint16_t code = draining ? http::close_code::kRestarting : http::close_code::kNormal;
      co_await socket->close(code);
      co_return;
    }
  }
}

}  // namespace

std::string_view tokenInSubprotocols(const http::Exchange& exchange) {
  for (const auto item : exchange.request().headers.list("Sec-WebSocket-Protocol")) {
    if (item.starts_with("dpt_")) return item;
  }
  return {};
}

Task<> serveWebSocket(const Call& call, std::optional<store::Session> session) {
  // A browser drops the connection unless one of its subprotocols is named in the answer.
  http::WebSocketOptions socketOptions;
  socketOptions.subprotocol = tokenInSubprotocols(call.exchange);
  control::AttachOptions options;
  options.cursor = call.lastEventId();
  options.writer = true;
  const Socket socket = co_await http::WebSocket::accept(call.exchange, socketOptions);
  std::shared_ptr<control::Attachment> attachment;
  std::optional<Rejection> rejection;
  try {
    if (!session) session = co_await authenticateByFrame(call, socket);
    if (store::isForPort(session->kind)) {
      throw Rejection("unsupported_session_kind",
                      "a port session is served at its attach.url, with the token in a header");
    }
    attachment =
        co_await call.services.sessions.attach(*session, options, after(control::kArrivalPatience));
  } catch (const Rejection& caught) {
    rejection = caught;
  } catch (const Error& error) {
    rejection.emplace(eventCodeOf(error), error);
  }
  // From here on, a failure means that the client has gone, and there is nobody to tell.
  if (rejection) {
    co_await attempt(turnAway(call, socket, *rejection));
  } else {
    co_await attempt(converse(call.exchange, socket, attachment));
  }
}

}  // namespace sandlot::api::native
