#include "cli/forward.h"

#include "base/text.h"
#include "cli/job.h"
#include "cli/output.h"
#include "http/tcp.h"

namespace sandlot::cli {
namespace {

using Socket = std::shared_ptr<http::WebSocket>;

constexpr size_t kBufferBytes = 64 * 1024;
constexpr Duration kAcceptPause = 1s;

// An empty message is the end of a direction.
Task<> sendInput(FdStream& local, Socket socket) {
  std::vector<char> buffer(kBufferBytes);
  try {
    for (size_t count = 1; count > 0;) {
      count = co_await local.read(buffer);
      co_await socket->sendBinary(std::string_view(buffer.data(), count));
    }
  } catch (const Error&) {
    socket->abort();
  }
}

// So that the client cannot take what it has got for the whole.
void reset(FdStream& local) {
  http::resetOnClose(local.descriptor());
  local.close();
}

Task<> receiveOutput(FdStream& local, Socket socket) {
  bool complete = false;
  while (true) {
    const auto message = co_await socket->read();
    if (!message) break;
    complete = message->data.empty();
    if (complete) local.finish();
    const auto failure = co_await attempt(local.write(message->data));
    if (failure) break;
  }
  socket->abort();
  complete ? local.close() : reset(local);
}

class Forwarder : public std::enable_shared_from_this<Forwarder> {
 public:
  Forwarder(Api api, PortPair ports) : api_(std::move(api)), ports_(std::move(ports)) {}

  static Task<> run(std::shared_ptr<Forwarder> self, std::string reference) {
    self->sandboxId_ = co_await self->api_->findSandbox(reference);
    co_await self->renewSession();
    self->listener_.emplace(co_await http::listenTcp(self->ports_.local));
    print(http::localEndpoint(self->listener_->descriptor()).text() + "\n");
    const auto failure = co_await attempt(self->acceptAll());
    throw self->fatal_.value_or(failure.value());
  }

 private:
  Task<> acceptAll() {
    while (true) {
      http::Endpoint peer;
      if (Fd accepted = http::acceptTcp(listener_->descriptor(), peer)) {
        spawn(serve(shared_from_this(), std::move(accepted)));
      } else if (errno == EAGAIN) {
        co_await listener_->readable();
      } else if (errno != ECONNABORTED) {
        if (fatal_) throw Error(*fatal_);
        complain("cannot accept a connection: " + std::generic_category().message(errno));
        co_await sleepFor(kAcceptPause);
      }
    }
  }

  Task<> serve([[maybe_unused]] std::shared_ptr<Forwarder> self, Fd accepted) {
    FdStream local(std::move(accepted));
    Socket socket;
    try {
      socket = co_await connect();
    } catch (const Error& error) {
      reset(local);
      co_return report(error);
    }
    std::vector<Task<>> directions;
    directions.push_back(sendInput(local, socket));
    directions.push_back(receiveOutput(local, socket));
    co_await allOf(std::move(directions));
  }

  void report(const Error& error) {
    if (error.code() != Code::NotFound && error.code() != Code::Unauthorized) {
      return complain(error.what());
    }
    fatal_ = error;
    listener_->close();
  }

  // A token's end does not cut open connections, but new ones then need another session.
  Task<Socket> connect() {
    const json::value tried = session_;
    try {
      co_return co_await api_->attach(tried);
    } catch (const Error& error) {
      if (error.code() != Code::Unauthorized && error.code() != Code::NotFound) throw;
    }
    auto turn = co_await renewing_.lock();
    if (session_ == tried) co_await renewSession();
    turn.reset();
    co_return co_await api_->attach(session_);
  }

  Task<> renewSession() {
    const json::value request{{"port", ports_.guest}, {"protocol", "tcp"}};
    const std::string path = "/sandboxes/" + sandboxId_ + "/port-sessions";
    session_ = co_await api_->send("POST", path, request);
    session_.at("attach").at("url").as_string().append("?half_close=true");
  }

  Api api_;
  PortPair ports_;
  std::string sandboxId_;
  json::value session_;
  Mutex renewing_;
  std::optional<FdStream> listener_;
  std::optional<Error> fatal_;
};

}  // namespace

PortPair PortPair::parse(std::string_view text) {
  const size_t colon = text.rfind(':');
  const bool hasLocal = colon != std::string_view::npos;
  const std::string local(hasLocal ? text.substr(0, colon) : text);
  const auto guest = parseNumber<uint16_t>(hasLocal ? text.substr(colon + 1) : text);
  const auto localPort = parseNumber<uint16_t>(local);
  if (guest.value_or(0) == 0 || (!localPort && local.find(':') == std::string::npos)) {
    throw Error(Code::InvalidRequest,
                quote(text) + " is not [LOCAL:]PORT, such as 3000, 8000:3000 or 0.0.0.0:8000:3000");
  }
  return {localPort ? http::Endpoint{"127.0.0.1", *localPort} : http::Endpoint::parse(local),
          *guest};
}

Task<int> forwardPort(Api api, std::string reference, PortPair ports) {
  catchStopSignals();
  Job job(Forwarder::run(std::make_shared<Forwarder>(api, ports), reference));
  co_await job.wait();
  co_return 0;
}

}  // namespace sandlot::cli
