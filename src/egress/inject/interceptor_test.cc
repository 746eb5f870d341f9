#include <sys/socket.h>

#include "base/scratch_folder.h"
#include "egress/inject/tls_interceptor.h"
#include "egress/policy/policy.h"
#include "http/test_support.h"
#include "http/tls.h"

namespace sandlot::egress {
namespace {

using http::readText;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

const std::string kHost = "api.test";
const std::string kEnd = "\r\n\r\n";
const std::string kOk = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n";
const std::string kInjected = "\r\nAuthorization: Bearer hunter2\r\n";

std::string head(const std::string& start, const std::string& fields = "") {
  return start + " HTTP/1.1\r\nHost: api.test\r\n" + fields + "\r\n";
}

std::shared_ptr<const Policy> policyFor(const std::string& prefix,
                                        const std::string& onlyMethod = "") {
  HeaderRule rule{.host = *NamePattern::parse(kHost), .pathPrefix = prefix};
  if (!onlyMethod.empty()) rule.methods.push_back(onlyMethod);
  rule.headers.push_back(
      {"Authorization",
       {{ValuePart::Kind::Literal, "Bearer "}, {ValuePart::Kind::SecretName, "key"}}});
  return std::make_shared<Policy>(Policy{.headerRules = {rule}});
}

// An interceptor between a guest's end and a server's, which the test plays by hand.
class Scene {
 public:
  Task<> connect() {
    co_await start();
    guest = co_await http::connectTls(guest, http::clientContextTrusting(certificate_), kHost);
    co_await attempt(acceptAsServer());
  }

  Task<> start() {
    const ScratchFolder folder;
    writeFile(folder.path() / "roots", publicAuthority_.certificate());
    Authority authority(Authority::generate());
    certificate_ = authority.certificate();
    EXPECT_THAT(certificate_, Not(HasSubstr("PRIVATE")));
    const SecretLookup lookUp = [this](const std::string&, const ValuePart&) { return fetch(); };
    interceptor_ = co_await makeInterceptor(std::move(authority), folder.path() / "roots", lookUp);
    spawn(serve(pairWith(guest), pairWith(server)));
    ended_ = false;
  }

  // What the server gets of a request without a body, which it answers.
  Task<std::string> pass(std::string request) {
    co_await guest->write(request);
    const std::string arrived = co_await readText(*server, kEnd);
    co_await server->write(kOk);
    EXPECT_THAT(co_await readText(*guest, kEnd), StartsWith("HTTP/1.1 200"));
    co_return arrived;
  }

  // Checks that the interceptor lets go.
  Task<> hangUp() {
    guest->close();
    server->close();
    while (!ended_) co_await changed_.wait();
  }

  std::shared_ptr<Stream> guest;
  std::shared_ptr<Stream> server;
  std::string serverName = kHost;
  std::shared_ptr<const Policy> policy = policyFor("");
  std::shared_ptr<const Policy> policyAfterLookup;
  std::optional<std::string> secret = "hunter2";
  std::string refusal;

 private:
  static std::shared_ptr<Stream> pairWith(std::shared_ptr<Stream>& ours) {
    int ends[2];
    checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), "make sockets");
    ours = std::make_shared<FdStream>(Fd(ends[0]));
    return std::make_shared<FdStream>(Fd(ends[1]));
  }

  Task<> acceptAsServer() {
    server = co_await http::acceptTls(server, publicAuthority_.contextFor(serverName));
  }

  Task<std::string> fetch() {
    if (policyAfterLookup) policy = policyAfterLookup;
    if (!secret) throw Error(Code::NotFound, "there is no secret");
    co_return *secret;
  }

  Task<> serve(std::shared_ptr<Stream> fromGuest, std::shared_ptr<Stream> toServer) {
    Interception connection{fromGuest, toServer, kHost, 443};
    connection.policy = [this] { return policy; };
    connection.refused = [this](const std::string& reason) { refusal = reason; };
    co_await interceptor_->serve(connection);
    ended_ = true;
    changed_.notify();
  }

  Authority publicAuthority_{Authority::generate()};
  std::string certificate_;
  std::shared_ptr<Interceptor> interceptor_;
  bool ended_ = false;
  Signal changed_;
};

LOOP_TEST(Interceptor, ChecksEachRequestAgainstWhatIsThenInForce) {
  Scene scene;
  co_await scene.connect();
  const std::string own = head("GET /a", "authorization: mine\r\nConnection: Authorization\r\n");
  EXPECT_EQ(co_await scene.pass(own), "GET /a HTTP/1.1\r\nHost: api.test" + kInjected + "\r\n");
  scene.secret = "rotated";
  EXPECT_THAT(co_await scene.pass(head("DELETE /a")), HasSubstr("Bearer rotated"));
  scene.policyAfterLookup = policyFor("/b");
  EXPECT_EQ(co_await scene.pass(head("GET /a")), head("GET /a"));
  scene.secret.reset();
  co_await scene.guest->write(head("GET /b"));
  EXPECT_THAT(co_await readText(*scene.guest), StartsWith("HTTP/1.1 502"));
  EXPECT_EQ(co_await readText(*scene.server), "");
  co_await scene.hangUp();
}

LOOP_TEST(Interceptor, GivesNothingToRequestsThatEchoOrChangeTheirMeaning) {
  Scene scene;
  co_await scene.connect();
  const std::vector<std::string> echoing{head("TRACE /"), head("track /"),
                                         head("POST /", "X_HTTP_Method_Override: TRACE\r\n")};
  for (const std::string& request : echoing) EXPECT_EQ(co_await scene.pass(request), request);
  scene.policy = policyFor("/v1", "POST");
  const std::string overriding = head("POST /v1", "X-HTTP-Method: DELETE\r\n");
  EXPECT_EQ(co_await scene.pass(overriding), overriding);
  const std::vector<std::string> outside{"/v10",           "/v1/../x",   "/v1/%2E%2e/x",
                                         "/v1/%%32%65./x", "/v1/..%5cx", "/v1/..;/x",
                                         "/v1/%c0%ae./x",  "/v1/.%09./x"};
  for (const std::string& path : outside) {
    EXPECT_EQ(co_await scene.pass(head("POST " + path)), head("POST " + path));
  }
  const std::string rerouted = co_await scene.pass(head("POST /v1/a%2Fb", "X-Original-URL: /\r\n"));
  EXPECT_THAT(rerouted, HasSubstr(kInjected));
  EXPECT_THAT(rerouted, Not(HasSubstr("Original")));
  co_await scene.hangUp();
}

LOOP_TEST(Interceptor, SendsNothingOfABadRequest) {
  std::string fields;
  std::string names;
  for (int count = 0; count < 512; ++count) {
    fields += "A: b\r\n";
    names += "a,";
  }
  const std::vector<std::pair<std::string, std::string>> cases{
      {"431", head("GET /", fields)},
      {"431", head("GET /", "Connection: " + names + "a\r\n")},
      {"400", head("POST /", "X-HTTP-Method: PUT\r\nX_Method_Override: PUT\r\n")},
      {"421", "GET / HTTP/1.1\r\nHost: other.test\r\n\r\n"},
      {"421", "GET / HTTP/1.1\r\nHost: api.test:8443\r\n\r\n"},
      {"421", "GET / HTTP/1.1\r\nHost: api.test@other.test\r\n\r\n"},
      {"400", "GET / HTTP/1.1\r\n\r\n"},
      {"400", head("GET /", "Host: other.test\r\n")},
      {"400", head("GET /", "Connection: Host\r\n")},
      {"400", head("GET https://other.test/")},
      {"400", head("CONNECT other.test:443")},
      {"400", head("POST /", "Content-Length: 1\r\nContent-Length: 2\r\n")},
      {"400", head("POST /", "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n")},
      {"400", head("POST /", "Transfer-Encoding: gzip\r\n")},
      {"400", "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"}};
  for (const auto& [status, request] : cases) {
    Scene scene;
    co_await scene.connect();
    co_await scene.guest->write(request);
    EXPECT_THAT(co_await readText(*scene.guest), StartsWith("HTTP/1.1 " + status)) << request;
    EXPECT_EQ(co_await readText(*scene.server), "") << request;
    EXPECT_NE(scene.refusal, "");
    co_await scene.hangUp();
  }
}

LOOP_TEST(Interceptor, SendsNothingIfItsRulesWouldAddTooMuch) {
  const std::vector<std::pair<size_t, size_t>> cases{{5, 64 * 1024}, {129, 1}};
  for (const auto& [count, size] : cases) {
    Scene scene;
    Policy policy = *scene.policy;
    std::vector<InjectedHeader>& headers = policy.headerRules[0].headers;
    while (headers.size() < count) {
      headers.push_back({std::to_string(headers.size()), headers[0].value});
    }
    scene.policy = std::make_shared<Policy>(policy);
    scene.secret = std::string(size, 'x');
    co_await scene.connect();
    co_await scene.guest->write(head("GET /"));
    EXPECT_THAT(co_await readText(*scene.guest), StartsWith("HTTP/1.1 502"));
    EXPECT_EQ(co_await readText(*scene.server), "");
    EXPECT_THAT(scene.refusal, HasSubstr(" over "));
    co_await scene.hangUp();
  }
}

LOOP_TEST(Interceptor, StreamsBothBodiesAtOnceAfterAContinue) {
  Scene scene;
  co_await scene.connect();
  co_await scene.guest->write(
      head("PUT /", "Expect: 100-continue\r\nTransfer-Encoding: chunked\r\n"));
  EXPECT_THAT(co_await readText(*scene.server, kEnd), HasSubstr(kInjected));
  co_await scene.server->write("HTTP/1.1 100 Continue\r\n\r\n");
  EXPECT_EQ(co_await readText(*scene.guest, kEnd), "HTTP/1.1 100 Continue\r\n\r\n");
  co_await scene.guest->write("2;x=y\r\nup\r\n");
  EXPECT_EQ(co_await readText(*scene.server, "up\r\n"), "2\r\nup\r\n");
  const std::string answer = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\ndown\r\n";
  co_await scene.server->write(answer);
  EXPECT_EQ(co_await readText(*scene.guest, "down\r\n"), answer);
  co_await scene.guest->write("0\r\nHost: other.test\r\n\r\n" + head("HEAD /next"));
  EXPECT_EQ(co_await readText(*scene.server, kEnd), "0" + kEnd);
  co_await scene.server->write("0" + kEnd);
  EXPECT_EQ(co_await readText(*scene.guest, kEnd), "0" + kEnd);

  EXPECT_THAT(co_await readText(*scene.server, kEnd), HasSubstr(kInjected));
  const std::string bodiless = "HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\n";
  co_await scene.server->write(bodiless);
  EXPECT_EQ(co_await readText(*scene.guest, kEnd), bodiless);
  EXPECT_THAT(co_await scene.pass("GET / HTTP/1.1\r\nHost: API.test.:443\r\n\r\n"),
              HasSubstr(kInjected));
  co_await scene.hangUp();
}

LOOP_TEST(Interceptor, CarriesAnotherProtocolAfterAnUpgrade) {
  Scene scene;
  co_await scene.connect();
  const std::string upgrade = "Upgrade: websocket\r\nConnection: Upgrade\r\n";
  co_await scene.guest->write(head("GET /", upgrade));
  EXPECT_THAT(co_await readText(*scene.server, kEnd), EndsWith("Upgrade" + kInjected + "\r\n"));
  const std::string agreed = "HTTP/1.1 101 Switching Protocols\r\n" + upgrade + "\r\nhello";
  co_await scene.server->write(agreed);
  EXPECT_EQ(co_await readText(*scene.guest, "hello"), agreed);
  co_await scene.guest->write(head("GET /inside"));
  scene.guest->finish();
  EXPECT_EQ(co_await readText(*scene.server), head("GET /inside"));
  co_await scene.server->write("bye");
  scene.server->finish();
  EXPECT_EQ(co_await readText(*scene.guest), "bye");
  co_await scene.hangUp();
}

LOOP_TEST(Interceptor, SendsNoRequestAfterABodyThatTheServerMayHaveLeftUnread) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {head("GET /", "Content-Length: 4\r\n") + "body" + head("GET /next"), kOk},
      {head("DELETE /", "Content-Length: 4\r\n") + "body" + head("GET /next"), kOk},
      {head("POST /", "Content-Length: 4\r\n") + "body" + head("GET /next"),
       "HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n"},
      {head("PUT /", "Content-Length: 4\r\nExpect: 100-continue\r\n"),
       "HTTP/1.1 401 Unauthorized\r\nContent-Length: 0\r\n\r\n"}};
  for (const auto& [request, answer] : cases) {
    Scene scene;
    co_await scene.connect();
    co_await scene.guest->write(request);
    co_await readText(*scene.server, kEnd);
    co_await scene.server->write(answer);
    EXPECT_THAT(co_await readText(*scene.guest), HasSubstr("Connection: close"));
    EXPECT_THAT(co_await readText(*scene.server), Not(HasSubstr("next")));
    co_await scene.hangUp();
  }
}

LOOP_TEST(Interceptor, PassesOnEitherSideLeaving) {
  Scene idle;
  co_await idle.connect();
  co_await idle.pass(head("GET /"));
  idle.server->finish();
  EXPECT_EQ(co_await readText(*idle.guest), "");
  co_await idle.hangUp();

  Scene waiting;
  co_await waiting.connect();
  co_await waiting.guest->write(head("GET /"));
  waiting.guest->finish();
  EXPECT_THAT(co_await readText(*waiting.server), HasSubstr(kInjected));
  co_await waiting.server->write("HTTP/1.0 200 OK\r\n\r\nuntil the end");
  waiting.server->finish();
  EXPECT_THAT(co_await readText(*waiting.guest), EndsWith("close\r\n\r\nuntil the end"));
  co_await waiting.hangUp();
}

LOOP_TEST(Interceptor, TellsTheGuestOfAServerWithAnotherName) {
  Scene scene;
  scene.serverName = "other.test";
  co_await scene.connect();
  co_await scene.guest->write(head("GET /"));
  EXPECT_THAT(co_await readText(*scene.guest),
              testing::AllOf(StartsWith("HTTP/1.1 502"), HasSubstr("hostname mismatch")));
  co_await scene.hangUp();
}

LOOP_TEST(Interceptor, EndsAStreamWithABrokenClientHello) {
  Scene scene;
  co_await scene.start();
  co_await scene.guest->write(std::string("\x16\x03\x01\x00\x05\x01\x00\x00\x01\xff", 10));
  EXPECT_EQ(co_await readText(*scene.server), "");
  co_await scene.hangUp();
  EXPECT_THAT(scene.refusal, HasSubstr("handshake failed"));
}

}  // namespace
}  // namespace sandlot::egress
