#include <sys/resource.h>

#include "http/sse.h"
#include "http/test_support.h"

namespace sandlot::http {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::StartsWith;

LOOP_TEST(Server, KeepsConnectionsForLaterRequests) {
  const auto server = co_await startServer(echo);
  Client client(Url::parse(server->url()));
  const Response first = co_await client.fetch(request("POST", "/"), "one");
  const Response head = co_await client.fetch(request("HEAD", "/"), "four");
  const Response last = co_await client.fetch(request("POST", "/"), "two");
  EXPECT_EQ(first.body + head.body + last.body, "onetwo");
  EXPECT_EQ(head.headers.get("Content-Length"), "4");
  EXPECT_EQ(first.headers.get("Peer-Port"), last.headers.get("Peer-Port"));
}

LOOP_TEST(Server, SaysWhenItsPortIsInUse) {
  const auto server = co_await startServer(echo);
  ServerOptions options;
  options.listen = server->endpoint().text();
  const std::string failure = co_await failureOf(Server::start(options, echo));
  EXPECT_THAT(failure, HasSubstr(options.listen + ": the port is in use"));
}

LOOP_TEST(Server, InvitesOnlyABodyThatItWants) {
  const auto server = co_await startServer(echo);
  const auto stream = co_await connectTcp(server->endpoint());
  co_await stream->write("PUT / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n");
  std::string answer = co_await readText(*stream, "\r\n\r\n");
  EXPECT_EQ(answer, "HTTP/1.1 100 Continue\r\n\r\n");
  co_await stream->write(
      "hiPUT / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 2000\r\n\r\n");
  answer = co_await readText(*stream);
  EXPECT_THAT(answer, HasSubstr("\r\n\r\nhiHTTP/1.1 413 "));
}

LOOP_TEST(Server, GetsIts413ToAClientThatIsStillSending) {
  const auto server = co_await startServer(echo);
  const std::string body(32 << 20, 'x');
  for (const char* framing :
       {"Content-Length: 33554432\r\n\r\n", "Transfer-Encoding: chunked\r\n\r\n2000000\r\n"}) {
    const std::string bytes = std::string("POST / HTTP/1.1\r\n") + framing + body;
    const std::string answer = co_await talk(*server, bytes);
    EXPECT_THAT(answer, StartsWith("HTTP/1.1 413 "));
    EXPECT_THAT(answer, EndsWith("limit of 1000 bytes\n"));
  }
}

LOOP_TEST(Server, RefusesMalformedRequests) {
  const auto server = co_await startServer(echo);
  const std::vector<std::string> requests{
      "nonsense\r\n\r\n",
      "GET / HTTP/1.1\nHost: a\n\n",
      "POST / HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab",
      "POST / HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
      "POST / HTTP/1.1\r\nTransfer-Encoding: gzip\r\n\r\n",
      "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n",
      "POST / HTTP/1.1\r\nContent-Length: 9\r\n\r\nshort"};
  for (const auto& bytes : requests) {
    const std::string answer = co_await talk(*server, bytes);
    EXPECT_THAT(answer, StartsWith("HTTP/1.1 400 ")) << bytes;
  }
  std::string manyFields = "GET / HTTP/1.1\r\n";
  while (manyFields.size() < 70'000) manyFields += "A: b\r\n";
  const std::string answer = co_await talk(*server, manyFields + "\r\n");
  EXPECT_THAT(answer, StartsWith("HTTP/1.1 431 "));
}

Task<> answerLate(Exchange& exchange) {
  co_await sleepFor(300ms);
  co_await exchange.respond(204);
}

LOOP_TEST(Server, LimitsSlowHeadsAndIdleConnectionsButNotQuietResponses) {
  ServerOptions options;
  options.headTimeout = options.idleTimeout = 100ms;
  const auto server = co_await Server::start(options, answerLate);
  const auto slow = co_await connectTcp(server->endpoint());
  co_await slow->write("GET / HT");
  const auto patient = co_await connectTcp(server->endpoint());
  co_await patient->write("GET / HTTP/1.1\r\n\r\n");
  const std::string nothing = co_await readText(*slow);
  const std::string answer = co_await readText(*patient);
  EXPECT_EQ(nothing, "");
  EXPECT_EQ(answer, "HTTP/1.1 204 No Content\r\n\r\n");
}

Task<> echoAsEvents(Exchange& exchange) {
  EventWriter events(exchange);
  co_await events.begin();
  co_await events.comment("hello");
  std::array<char, 100> buffer{};
  while (const size_t count = co_await exchange.read(buffer)) {
    const std::string_view piece(buffer.data(), count);
    if (piece == "fail") throw Error(Code::InvalidRequest, "asked to");
    co_await events.send("piece", piece, "1");
  }
}

LOOP_TEST(Server, StreamsBothWaysAndCutsAFailedResponse) {
  const auto server = co_await startServer(echoAsEvents);
  Client client(Url::parse(server->url()));
  const auto call = co_await client.start(request("POST", "/"), std::nullopt);
  const ResponseHead head = co_await call->response();
  EXPECT_EQ(head.headers.mediaType(), "text/event-stream");
  co_await call->write("a\r\nevent: forged");
  EventReader events;
  std::optional<Event> event;
  for (std::array<char, 100> buffer{}; !event; event = events.next()) {
    const size_t count = co_await call->read(buffer);
    events.feed({buffer.data(), count});
  }
  EXPECT_THAT(*event, testing::FieldsAre("piece", "a\nevent: forged", "1"));
  co_await call->write("fail");
  const std::string failure = co_await failureOf(call->readBody(100));
  EXPECT_EQ(failure, "the response was cut off");
}

struct HangUpWaiter {
  Task<> operator()(Exchange& exchange) {
    Signal other;
    const auto watch = exchange.onHangUp([&] { other.notify(); });
    EXPECT_FALSE(exchange.hungUp());
    co_await exchange.begin(200);
    co_await other.wait();
    EXPECT_TRUE(exchange.hungUp());
    ended.notify();
  }
  Signal ended;
};

LOOP_TEST(Server, TellsAWaitingHandlerOfAHangUpOrAStop) {
  HangUpWaiter waiter;
  const auto server = co_await startServer(std::ref(waiter));
  for (const bool stopping : {false, true}) {
    const auto stream = co_await connectTcp(server->endpoint());
    co_await stream->write("POST / HTTP/1.1\r\nContent-Length: 9\r\n\r\n");
    co_await readText(*stream, "\r\n\r\n");
    co_await stream->write("unread");
    if (stopping) spawn(server->stop(0s));
    if (!stopping) stream->close();
    const bool told = co_await waiter.ended.wait(after(20s));
    EXPECT_TRUE(told);
  }
}

LOOP_TEST(Server, WhenFullReplacesAConnectionOnlyIfItHasNoRequest) {
  ServerOptions options;
  options.maxConnections = 2;
  const auto server = co_await Server::start(options, echo);
  const auto busy = co_await connectTcp(server->endpoint());
  co_await busy->write("PUT / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n");
  co_await readText(*busy, "\r\n\r\n");
  const auto idle = co_await connectTcp(server->endpoint());
  const std::string answer = co_await talk(*server, "GET / HTTP/1.0\r\n\r\n");
  EXPECT_THAT(answer, StartsWith("HTTP/1.1 200 "));
  const std::string nothing = co_await readText(*idle);
  EXPECT_EQ(nothing, "");
  co_await busy->write("hi");
  const std::string late = co_await readText(*busy, "hi");
  EXPECT_THAT(late, StartsWith("HTTP/1.1 200 "));
}

struct LargeAnswer {
  Task<> operator()(Exchange& exchange) {
    const std::string body(64 << 20, 'x');
    failure = co_await attempt(exchange.respond(200, "text/plain", body));
    ended.notify();
  }
  std::optional<Error> failure;
  Signal ended;
};

LOOP_TEST(Server, CutsAClientThatLeavesAWholeResponseUnread) {
  LargeAnswer handler;
  ServerOptions options;
  options.stallTimeout = 100ms;
  const auto server = co_await Server::start(options, std::ref(handler));
  const auto stream = co_await connectTcp(server->endpoint());
  co_await stream->write("GET / HTTP/1.1\r\n\r\n");
  co_await handler.ended.wait(after(60s));
  EXPECT_TRUE(handler.failure);
}

LOOP_TEST(Server, OutlastsAShortageOfDescriptors) {
  const auto server = co_await startServer(echo);
  rlimit usual{};
  getrlimit(RLIMIT_NOFILE, &usual);
  rlimit tight = usual;
  tight.rlim_cur = openFile("/dev/null").get() + 1;  // Room for the client's socket alone.
  setrlimit(RLIMIT_NOFILE, &tight);
  const auto stream = co_await connectTcp(server->endpoint());
  co_await stream->write("GET / HTTP/1.0\r\n\r\n");
  co_await sleepFor(50ms);
  setrlimit(RLIMIT_NOFILE, &usual);
  const std::string answer = co_await readText(*stream);
  EXPECT_THAT(answer, StartsWith("HTTP/1.1 200 "));
}

}  // namespace
}  // namespace sandlot::http
