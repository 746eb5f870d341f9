#include "http/client.h"

#include <algorithm>

#include "http/reader.h"
#include "http/tcp.h"
#include "http/tls.h"
#include "http/writer.h"

namespace sandlot::http {

// Connections between requests, the last used last.
struct Client::Pool {
  ~Pool() {
    for (const auto& connection : idle) connection->close();
  }

  std::vector<std::shared_ptr<Connection>> idle;
  size_t limit = 0;
};

namespace {

constexpr uint32_t kMaxHeadBytes = 256 * 1024;

// A server says nothing between requests, unless it is closing the connection.
Task<> dropWhenClosed(std::weak_ptr<Client::Pool> weakPool,
                      std::shared_ptr<Connection> connection) {
  const auto isIdle = [&] {
    const auto pool = weakPool.lock();
    return pool && std::ranges::find(pool->idle, connection) != pool->idle.end();
  };
  if (!isIdle()) co_return;
  co_await connection->fill();
  if (isIdle()) std::erase(weakPool.lock()->idle, connection);
}

std::shared_ptr<Connection> takeIdle(Client::Pool& pool) {
  if (pool.idle.empty()) return nullptr;
  auto connection = std::move(pool.idle.back());
  pool.idle.pop_back();
  return connection;
}

bool isSafeToRepeat(const RequestHead& request) {
  for (const std::string_view method : {"GET", "HEAD", "OPTIONS"}) {
    if (request.method == method) return true;
  }
  return request.headers.find("Idempotency-Key").has_value();
}

Framing framingOf(const RequestHead& request, std::optional<uint64_t> length) {
  const bool neverHasBody = request.method == "GET" || request.method == "HEAD";
  return length == 0 && neverHasBody ? Framing() : Framing::of(length);
}

class PooledCall final : public Call {
 public:
  PooledCall(std::shared_ptr<Connection> connection, std::weak_ptr<Client::Pool> pool,
             const RequestHead& request, std::optional<uint64_t> length)
      : connection_(std::move(connection)),
        pool_(std::move(pool)),
        writer_(*connection_, formatHead(request, framingOf(request, length)),
                framingOf(request, length)),
        kind_(request.method == "HEAD" ? Reader::Kind::ResponseToHead : Reader::Kind::Response),
        reusable_(!request.headers.lists("Connection", "close")) {}

  ~PooledCall() override {
    if (takenOver_) return;
    const auto pool = pool_.lock();
    if (pool && pool->idle.size() < pool->limit && reusable_ && writer_.done() && reader_ &&
        reader_->done() && connection_->buffered().empty()) {
      pool->idle.push_back(connection_);
      spawn(dropWhenClosed(pool_, connection_));
    } else {
      connection_->close();
    }
  }

  Task<> write(std::string_view bytes) override { return writer_.write(bytes); }
  Task<> end() override { return writer_.end(); }

  void hangUp() override {
    reusable_ = false;
    connection_->finish();
  }

  void onInterim(std::function<void(int)> listener) override { onInterim_ = std::move(listener); }

  Task<ResponseHead> response() override {
    while (true) {
      auto reader = Reader::make(*connection_, kind_);
      auto head = co_await reader->readHead(kMaxHeadBytes);
      if (!head) {
        throw Error(Code::ServiceUnavailable, "the server closed the connection without an answer",
                    ECONNRESET);
      }
      const int status = head->response.status;
      if (status / 100 == 1 && status != 101) {
        if (onInterim_) onInterim_(status);
        continue;
      }
      reusable_ = reusable_ && head->keepAlive && status != 101;
      reader_ = std::move(reader);
      co_return std::move(head->response);
    }
  }

  Task<size_t> read(std::span<char> buffer) override { return reader().read(buffer); }
  Task<std::string> readBody(size_t limit) override { return reader().readAll(limit); }

  std::shared_ptr<Stream> takeOver() override {
    takenOver_ = true;
    return connection_;
  }

  void abort() override {
    reusable_ = false;
    connection_->close();
  }

  bool answered() const { return reader_ != nullptr; }

 private:
  Reader& reader() {
    if (!reader_) throw Error(Code::Internal, "a body was read before its response");
    return *reader_;
  }

  std::shared_ptr<Connection> connection_;
  std::weak_ptr<Client::Pool> pool_;
  Writer writer_;
  Reader::Kind kind_;
  std::unique_ptr<Reader> reader_;
  std::function<void(int)> onInterim_;
  bool reusable_;
  bool takenOver_ = false;
};

Task<Response> complete(Call& call, std::string_view body, size_t limit) {
  // A server that refuses a body may answer and close before all of it is written.
  co_await attempt(call.write(body));
  Response response;
  static_cast<ResponseHead&>(response) = co_await call.response();
  response.body = co_await call.readBody(limit);
  co_return response;
}

struct Origin {
  Url url;
  fs::path trusted;
  TlsContext context;
};

Task<std::shared_ptr<Stream>> dialOrigin(std::shared_ptr<Origin> origin) {
  auto stream = co_await connectTcp(origin->url.endpoint);
  if (!origin->url.secure) co_return stream;
  if (!origin->context) {
    origin->context = co_await offload([&] { return clientContext(origin->trusted); });
  }
  co_return co_await connectTls(stream, origin->context, origin->url.endpoint.host);
}

}  // namespace

Client::Client(const Url& origin, fs::path trusted)
    : Client([shared = std::make_shared<Origin>(
                  Origin{origin, std::move(trusted), nullptr})] { return dialOrigin(shared); },
             origin.authority) {}

Client::Client(Dialer dialer, std::string host, size_t keptConnections)
    : dialer_(std::move(dialer)), host_(std::move(host)), pool_(std::make_shared<Pool>()) {
  pool_->limit = keptConnections;
}

Task<std::shared_ptr<Stream>> Client::dial() { return dialer_(); }

Task<Response> Client::fetch(RequestHead request, std::string body, size_t limit) {
  if (!request.headers.find("Host")) request.headers.add("Host", host_);
  if (const auto kept = takeIdle(*pool_)) {
    PooledCall call(kept, pool_, request, body.size());
    try {
      co_return co_await complete(call, body, limit);
    } catch (const Error&) {
      if (call.answered() || !isSafeToRepeat(request)) throw;
    }
  }
  const auto stream = co_await dial();
  PooledCall call(std::make_shared<Connection>(stream), pool_, request, body.size());
  co_return co_await complete(call, body, limit);
}

Task<std::unique_ptr<Call>> Client::start(RequestHead request, std::optional<uint64_t> bodyLength) {
  if (!request.headers.find("Host")) request.headers.add("Host", host_);
  auto connection = takeIdle(*pool_);
  if (!connection) connection = std::make_shared<Connection>(co_await dial());
  auto call = std::make_unique<PooledCall>(connection, pool_, request, bodyLength);
  co_await call->write(std::string_view());
  co_return std::move(call);
}

}  // namespace sandlot::http
