#include "http/peers.h"

#include <openssl/ssl.h>

#include "http/test_support.h"

namespace sandlot::http {
namespace {

const std::string kPeerKey(32, 'a');
const std::string kStrangersKey(32, 'b');

// It counts the requests that reach its handler.
struct PeerServer {
  Task<> start(std::string key) {
    ServerOptions options;
    options.peerKey = std::move(key);
    const Handler handler = [this](Exchange& exchange) {
      ++requests;
      return echo(exchange);
    };
    server = co_await Server::start(options, handler);
  }

  Client clientWith(TlsContext context) const {
    return {[this, context] { return connectToPeer(server->endpoint(), context, 60s); }, "peer"};
  }

  std::unique_ptr<Server> server;
  int requests = 0;
};

LOOP_TEST(Peers, AcknowledgeAndAnswerWhoeverHasTheKey) {
  PeerServer peer;
  co_await peer.start(kPeerKey);
  Client client = peer.clientWith(peerContext(kPeerKey));
  const auto call = co_await client.start(request("POST", "/"), 5);
  std::vector<int> interim;
  call->onInterim([&](int status) { interim.push_back(status); });
  co_await call->write("hello");
  const ResponseHead head = co_await call->response();
  const std::string body = co_await call->readBody(100);
  EXPECT_EQ(interim, std::vector{102});
  EXPECT_EQ(head.status, 200);
  EXPECT_EQ(body, "hello");
}

LOOP_TEST(Peers, SendNothingToAServerWithAnotherKey) {
  PeerServer peer;
  co_await peer.start(kStrangersKey);
  Client client = peer.clientWith(peerContext(kPeerKey));
  const std::string failure = co_await failureOf(client.dial());
  EXPECT_EQ(failure, "the TLS handshake failed: certificate rejected");
}

LOOP_TEST(Peers, ServeNoClientWithoutTheKey) {
  PeerServer peer;
  co_await peer.start(kPeerKey);
  // These two take any server, so that it is the server that has to refuse.
  const TlsContext stranger = peerContext(kStrangersKey);
  SSL_CTX_set_verify(stranger.get(), SSL_VERIFY_NONE, nullptr);
  const std::vector<TlsContext> contexts{stranger, unverifyingClientContext()};
  const std::string text = "GET / HTTP/1.1\r\nHost: peer\r\n\r\n";
  for (const TlsContext& context : contexts) {
    Client client = peer.clientWith(context);
    const auto stream = co_await client.dial();
    co_await attempt(stream->write(text));
    const std::string failure = co_await failureOf(readText(*stream, "\r\n"));
    EXPECT_NE(failure, "no failure");
  }
  co_await failureOf(talk(*peer.server, text));
  EXPECT_EQ(peer.requests, 0);
}

}  // namespace
}  // namespace sandlot::http
