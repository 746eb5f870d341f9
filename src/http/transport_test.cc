#include <openssl/pem.h>
#include <openssl/x509.h>

#include "base/crypto.h"
#include "base/ids.h"
#include "http/test_support.h"
#include "http/websocket.h"

namespace sandlot::http {
namespace {

using testing::HasSubstr;

// Writes a new key and a self-signed certificate for localhost.
void issue(const TlsFiles& files) {
  const std::shared_ptr<EVP_PKEY> key(EVP_EC_gen("P-256"), EVP_PKEY_free);
  const std::shared_ptr<X509> certificate(X509_new(), X509_free);
  X509_NAME* name = X509_get_subject_name(certificate.get());
  X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>("localhost"), -1, -1, 0);
  X509_set_issuer_name(certificate.get(), name);
  X509_gmtime_adj(X509_getm_notBefore(certificate.get()), -60);
  X509_gmtime_adj(X509_getm_notAfter(certificate.get()), 3600);
  X509_set_pubkey(certificate.get(), key.get());
  X509_sign(certificate.get(), key.get(), EVP_sha256());
  const auto open = [](const fs::path& path) {
    return std::shared_ptr<BIO>(BIO_new_file(path.c_str(), "w"), BIO_free);
  };
  PEM_write_bio_X509(open(files.certificate).get(), certificate.get());
  PEM_write_bio_PrivateKey(open(files.key).get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr);
}

struct TlsFolder {
  TlsFolder() { makePrivateFolder(path); }
  ~TlsFolder() { removeQuietly(path); }

  fs::path path = fs::temp_directory_path() / newId("tls-");
  TlsFiles files{path / "certificate", path / "key"};
};

std::string urlByName(const Server& server) {
  return "https://localhost:" + std::to_string(server.endpoint().port);
}

Task<> greet(std::string url, fs::path trusted) {
  Client client(Url::parse(url), trusted);
  const Response response = co_await client.fetch(request("POST", "/"), "hello");
  EXPECT_EQ(response.body, "hello");
}

LOOP_TEST(Tls, FollowsItsFilesAndChecksThePeer) {
  const TlsFolder folder;
  ServerOptions options;
  options.tls = folder.files;
  std::string failure = co_await failureOf(Server::start(options, echo));
  EXPECT_THAT(failure, HasSubstr("certificate: No such file"));

  issue(*options.tls);
  fs::copy(folder.files.certificate, folder.path / "first");
  const auto server = co_await Server::start(options, echo);
  const std::string url = urlByName(*server);
  co_await greet(url, folder.path / "first");
  failure = co_await failureOf(greet(server->url(), folder.path / "first"));
  EXPECT_THAT(failure, HasSubstr("IP address mismatch"));

  writeFile(folder.files.key, "half written");
  co_await greet(url, folder.path / "first");
  issue(*options.tls);
  co_await greet(url, folder.files.certificate);
  failure = co_await failureOf(greet(url, folder.path / "first"));
  EXPECT_THAT(failure, HasSubstr("handshake failed"));
}

Task<> echoAsItComes(Exchange& exchange) {
  co_await exchange.begin(200, exchange.bodyLength());
  std::vector<char> buffer(50'000);
  while (const size_t count = co_await exchange.read(buffer)) {
    const std::string_view piece(buffer.data(), count);
    co_await exchange.write(piece);
  }
}

Task<> expectBody(Call& call, const std::string& expected) {
  co_await call.response();
  const std::string body = co_await call.readBody(expected.size());
  EXPECT_TRUE(body == expected);
}

LOOP_TEST(Tls, CarriesMoreThanItsBuffersHoldBothWaysAtOnce) {
  const TlsFolder folder;
  issue(folder.files);
  ServerOptions options;
  options.tls = folder.files;
  const auto server = co_await Server::start(options, echoAsItComes);
  Client client(Url::parse(urlByName(*server)), folder.files.certificate);
  const std::string body = randomBytes(32 << 20);
  const auto call = co_await client.start(request("PUT", "/"), body.size());
  std::vector<Task<>> tasks;
  tasks.push_back(call->write(body));
  tasks.push_back(expectBody(*call, body));
  co_await allOf(std::move(tasks));
}

Task<> greetOverIpv6() {
  ServerOptions options;
  options.listen = "[::1]:0";
  const auto server = co_await Server::start(options, echo);
  EXPECT_THAT(server->url(), testing::StartsWith("http://[::1]:"));
  co_await greet(server->url(), "");
}

TEST(Server, ListensOnIpv6) {
  if (readFileIfPresent("/proc/net/if_inet6").value_or("").find(" lo") == std::string::npos) {
    GTEST_SKIP() << "this host has no IPv6 loopback address";
  }
  runLoop(greetOverIpv6());
}

Task<> upgradeAndEcho(Exchange& exchange) {
  exchange.responseHeaders().set("Upgrade", "lines");
  const auto stream = co_await exchange.switchProtocols();
  const std::string line = co_await readText(*stream, "\n");
  co_await stream->write(line);
}

LOOP_TEST(Client, PassesAnUpgradeThroughAnyStream) {
  const auto server = co_await startServer(upgradeAndEcho);
  const Client::Dialer dialer = [&] { return connectTcp(server->endpoint()); };
  Client client(dialer, "guest");
  auto call = co_await client.start(request("CUSTOM", "/"));
  co_await call->end();
  const ResponseHead head = co_await call->response();
  EXPECT_EQ(head.status, 101);
  const auto stream = call->takeOver();
  call.reset();
  co_await stream->write("raw\n");
  const std::string answer = co_await readText(*stream);
  EXPECT_EQ(answer, "raw\n");

  const std::string early = co_await talk(*server, "GET / HTTP/1.1\r\n\r\nearly\n");
  EXPECT_THAT(early, testing::EndsWith("\r\n\r\nearly\n"));
  const std::string failure = co_await failureOf(client.fetch(request("GET", "/ HTTP/1.1\r\nA:")));
  EXPECT_THAT(failure, HasSubstr("HTTP bars"));
}

LOOP_TEST(Client, ReconnectsToARestartedServer) {
  auto server = co_await startServer(echo);
  Client client(Url::parse(server->url()));
  co_await client.fetch(request("GET", "/"));
  ServerOptions options;
  options.listen = server->endpoint().text();
  server.reset();
  server = co_await Server::start(options, echo);
  const Response response = co_await client.fetch(request("GET", "/"));
  EXPECT_EQ(response.status, 200);
}

Task<> echoMessages(Exchange& exchange) {
  WebSocketOptions options;
  options.subprotocol = exchange.header("Sec-WebSocket-Protocol");
  options.maxMessageBytes = 1 << 20;
  if (exchange.target().path != "/") throw Error(Code::InvalidRequest, "wrong path");
  const auto socket = co_await WebSocket::accept(exchange, options);
  while (const auto message = co_await socket->read()) {
    if (message->data == "bye") {
      co_await socket->close(close_code::kRestarting, "restarting");
    } else if (message->binary) {
      co_await socket->sendBinary(message->data);
    } else {
      co_await socket->sendText(message->data);
    }
  }
}

Task<std::shared_ptr<WebSocket>> openSocket(const Server& server, std::string path = "/") {
  Client client(Url::parse(server.url()));
  WebSocketOptions options;
  options.subprotocol = "chat";
  co_return co_await WebSocket::connect(client, request("GET", path), options);
}

Task<> expectMessages(WebSocket& socket, const std::vector<std::string>& expected) {
  for (const auto& data : expected) {
    const auto message = co_await socket.read();
    EXPECT_TRUE(message.value().binary && message->data == data);
  }
}

LOOP_TEST(WebSocket, CarriesMessagesFromSeveralTasks) {
  const auto server = co_await startServer(echoMessages);
  const auto socket = co_await openSocket(*server);
  EXPECT_EQ(socket->subprotocol(), "chat");
  std::vector<std::string> messages;
  for (size_t size = 0; size < 1'000'000; size += 99'999) messages.push_back(randomBytes(size));
  std::vector<Task<>> tasks;
  for (const auto& message : messages) tasks.push_back(socket->sendBinary(message));
  tasks.push_back(expectMessages(*socket, messages));
  co_await allOf(std::move(tasks));

  co_await socket->sendText("é");
  auto message = co_await socket->read();
  EXPECT_THAT(message.value(), testing::FieldsAre("é", false));
  co_await socket->sendText("bye");
  message = co_await socket->read();
  EXPECT_FALSE(message);
  EXPECT_EQ(socket->closeCode(), close_code::kRestarting);
}

Task<> expectEnd(WebSocket& socket) {
  const auto message = co_await socket.read();
  EXPECT_FALSE(message);
}

LOOP_TEST(WebSocket, EndsAWaitingReadWhenItCloses) {
  const auto server = co_await startServer(echoMessages);
  const auto socket = co_await openSocket(*server);
  std::vector<Task<>> tasks;
  tasks.push_back(expectEnd(*socket));
  tasks.push_back(socket->close());
  tasks.push_back(socket->close());
  co_await allOf(std::move(tasks));
  EXPECT_EQ(socket->closeCode(), close_code::kNormal);
  const std::string failure = co_await failureOf(socket->sendText("late"));
  EXPECT_THAT(failure, HasSubstr("cannot send"));
}

LOOP_TEST(WebSocket, RefusesBadHandshakesAndLongMessages) {
  const auto server = co_await startServer(echoMessages);
  const std::string plain = co_await talk(*server, "GET / HTTP/1.1\r\n\r\n");
  EXPECT_THAT(plain, HasSubstr("needs a WebSocket handshake"));
  const std::string failure = co_await failureOf(openSocket(*server, "/other"));
  EXPECT_THAT(failure, HasSubstr("status 400"));

  const auto socket = co_await openSocket(*server);
  const std::string tooLong(8 << 20, 'x');
  co_await socket->sendBinary(tooLong);
  co_await expectEnd(*socket);
  EXPECT_EQ(socket->closeCode(), close_code::kTooBig);
}

}  // namespace
}  // namespace sandlot::http
