#include "http/server.h"

#include <set>

#include "base/log.h"
#include "http/peers.h"
#include "http/server_exchange.h"
#include "http/tcp.h"
#include "http/tls.h"

namespace sandlot::http {
namespace {

// A connection has this long to bring a request before a newcomer may take its place.
constexpr Duration kLeastStay = 1s;

// Connections, in the order in which they joined.
class Line {
 public:
  // The connection stays in it until the result is destroyed.
  std::shared_ptr<void> join(Accepted& client) {
    const Place place{Deadline::clock::now(), &client};
    places_.insert(place);
    return {this, [place](Line* line) { line->places_.erase(place); }};
  }

  size_t size() const { return places_.size(); }
  // When the oldest will have been in it for that long.
  Deadline oldestReaches(Duration age) const {
    return places_.empty() ? kNever : places_.begin()->first + age;
  }
  void cutOldest() { places_.extract(places_.begin()).value().second->cut(); }

 private:
  using Place = std::pair<Deadline, Accepted*>;
  std::set<Place> places_;
};

// What the server's tasks share. It lives until the last of them ends.
struct Shared {
  ServerOptions options;
  Handler handler;
  std::optional<TlsAcceptor> tls;
  TlsContext peers;
  std::optional<FdStream> listener;
  std::set<Accepted*> clients;
  Line withoutRequest;
  Line sendingHead;
  Signal clientLeft;  // Or has become one that may be replaced.
  bool stopped = false;
};

Task<> handshake(Shared& server, Accepted& client) {
  std::shared_ptr<Stream> stream = client.socket;
  if (server.tls) {
    const auto limit = closeAfter(client.socket, server.options.headTimeout);
    stream = co_await server.tls->accept(stream);
  } else if (server.peers) {
    const auto limit = closeAfter(client.socket, server.options.headTimeout);
    probeOften(client.socket->descriptor());
    stream = co_await acceptTls(stream, server.peers);
  }
  client.connection = std::make_shared<Connection>(stream);
}

Task<bool> awaitRequest(Accepted& client, Duration time) {
  if (!client.connection->buffered().empty()) co_return true;
  client.connection->shrink();
  const auto limit = closeAfter(client.socket, time);
  co_return co_await client.connection->fill();
}

// Anybody may send a head, so all those that are incomplete must fit in little memory.
Task<> awaitHead(Shared& server, Accepted& client, ServerExchange& exchange) {
  const auto place = server.sendingHead.join(client);
  if (server.sendingHead.size() > server.options.maxUnfinishedHeads) server.sendingHead.cutOldest();
  co_await exchange.readHead();
}

Task<> converse(Shared& server, Accepted& client) {
  auto replaceable = server.withoutRequest.join(client);
  co_await handshake(server, client);
  for (bool more = true; more;) {
    const bool asked = co_await awaitRequest(client, server.options.idleTimeout);
    if (!asked) co_return;
    client.busy = true;
    ServerExchange exchange(client, server.options);
    const auto malformed = co_await attempt(awaitHead(server, client, exchange));
    if (malformed) {
      co_await exchange.refuseHead(*malformed);
      more = false;
    } else {
      replaceable.reset();
      more = co_await exchange.serve(server.handler);
      replaceable = server.withoutRequest.join(client);
      server.clientLeft.notify();
    }
    client.busy = false;
    if (server.stopped) co_return;
  }
  co_await closeGently(client.connection, server.options.headTimeout);
}

Task<> serveClient(std::shared_ptr<Shared> server, std::unique_ptr<Accepted> client) {
  const auto failure = co_await attempt(converse(*server, *client));
  if (failure) log::debug("the connection from {} ended: {}", client->peer.text(), failure->what());
  client->cut();
  server->clients.erase(client.get());
  server->clientLeft.notify();
}

// Returns an errno, or 0.
int acceptClient(const std::shared_ptr<Shared>& server) {
  Endpoint peer;
  Fd socket = acceptTcp(server->listener->descriptor(), peer);
  if (!socket) return errno;
  try {
    auto client = std::make_unique<Accepted>(std::move(socket), std::move(peer));
    server->clients.insert(client.get());
    spawn(serveClient(server, std::move(client)));
    return 0;
  } catch (const std::exception&) {
    return ENOMEM;
  }
}

// Connections that only stay open must not keep others out.
Task<> makeRoom(Shared& server) {
  const auto failure = co_await attempt(server.listener->readable());
  if (failure || server.clients.size() < server.options.maxConnections) co_return;
  const Deadline due = server.withoutRequest.oldestReaches(kLeastStay);
  if (due > Deadline::clock::now()) {
    co_await server.clientLeft.wait(due);
    co_return;
  }
  server.withoutRequest.cutOldest();
  const Deadline gone = after(kLeastStay);
  for (bool inTime = true; inTime && server.clients.size() >= server.options.maxConnections;) {
    inTime = co_await server.clientLeft.wait(gone);
  }
}

Task<> acceptClients(std::shared_ptr<Shared> server) {
  bool warned = false;
  while (!server->stopped) {
    if (server->clients.size() >= server->options.maxConnections) {
      co_await makeRoom(*server);
      continue;
    }
    const int failure = acceptClient(server);
    if (failure == EAGAIN) {
      warned = false;
      co_await attempt(server->listener->readable());
    } else if (failure != 0 && failure != ECONNABORTED) {
      if (!std::exchange(warned, true)) {
        log::warning("cannot accept connections for now: {}",
                     std::generic_category().message(failure));
      }
      // Nothing announces that another part of the program has freed a descriptor.
      co_await server->clientLeft.wait(after(100ms));
    }
  }
}

class ListeningServer final : public Server {
 public:
  explicit ListeningServer(std::shared_ptr<Shared> shared)
      : shared_(std::move(shared)), endpoint_(localEndpoint(shared_->listener->descriptor())) {}

  ~ListeningServer() override {
    stopListening();
    cutAll();
  }

  const Endpoint& endpoint() const override { return endpoint_; }

  std::string url() const override {
    Endpoint reachable = endpoint_;
    if (reachable.host == "0.0.0.0") reachable.host = "127.0.0.1";
    if (reachable.host == "::") reachable.host = "::1";
    return (shared_->tls || shared_->peers ? "https://" : "http://") + reachable.text();
  }

  Task<> stop(Duration grace) override {
    stopListening();
    const Deadline deadline = after(grace);
    for (bool inTime = true; inTime && !shared_->clients.empty();) {
      inTime = co_await shared_->clientLeft.wait(deadline);
    }
    cutAll();
  }

 private:
  void stopListening() {
    shared_->stopped = true;
    shared_->listener->close();
    shared_->clientLeft.notify();
    for (Accepted* client : shared_->clients) {
      client->lastRequest = true;
      if (!client->busy) client->cut();
    }
  }

  void cutAll() {
    for (Accepted* client : shared_->clients) client->cut();
  }

  std::shared_ptr<Shared> shared_;
  Endpoint endpoint_;
};

}  // namespace

Task<std::unique_ptr<Server>> Server::start(ServerOptions options, Handler handler) {
  const Endpoint endpoint = Endpoint::parse(options.listen);
  const auto shared = std::make_shared<Shared>();
  shared->options = std::move(options);
  shared->handler = std::move(handler);
  if (shared->options.tls) co_await shared->tls.emplace(*shared->options.tls).refresh();
  if (!shared->options.peerKey.empty()) shared->peers = peerContext(shared->options.peerKey);
  shared->listener.emplace(co_await listenTcp(endpoint));
  spawn(acceptClients(shared));
  co_return std::make_unique<ListeningServer>(shared);
}

}  // namespace sandlot::http
