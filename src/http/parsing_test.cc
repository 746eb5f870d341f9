#include "http/reader.h"
#include "http/router.h"
#include "http/sse.h"
#include "http/test_support.h"

namespace sandlot::http {
namespace {

using testing::ElementsAre;
using testing::Pair;
using Outcome = Match::Outcome;

TEST(Headers, RefuseWhatWouldAddALine) {
  Headers headers;
  headers.set("Name", "first");
  EXPECT_THROW(headers.set("Name", "a\r\nEvil: yes"), Error);
  EXPECT_THROW(headers.add("Name", "a\nb"), Error);
  EXPECT_THROW(headers.add("Evil: yes\r\nName", "a"), Error);
  EXPECT_EQ(headers.get("NAME"), "first");
}

TEST(Headers, DropWhatConcernsOneConnection) {
  Headers headers;
  headers.add("connection", "Upgrade, X-Private");
  headers.add("X-Private", "1");
  headers.add("Upgrade", "websocket");
  headers.add("Authorization", "bearer  abc");
  headers.removeHopByHop();
  EXPECT_EQ(std::distance(headers.begin(), headers.end()), 1);
  EXPECT_EQ(headers.bearerToken(), "abc");
}

TEST(Target, IsSplitBeforeItIsDecoded) {
  const Target target = Target::parse("/a%2Fb/c+d/?x=1%262&y=a+b%2B&flag&&z=a=b");
  EXPECT_THAT(target.segments, ElementsAre("a/b", "c+d", ""));
  EXPECT_THAT(target.query,
              ElementsAre(Pair("x", "1&2"), Pair("y", "a b+"), Pair("flag", ""), Pair("z", "a=b")));
}

TEST(Target, TakesWhatClientsLeaveUnescaped) {
  const Target target = Target::parse("/é|?a[0]={\"b\"}&rate=100%");
  EXPECT_THAT(target.segments, ElementsAre("é|"));
  EXPECT_THAT(target.query, ElementsAre(Pair("a[0]", "{\"b\"}"), Pair("rate", "100%")));
  EXPECT_EQ(Target::parse("http://host:1/a?b=c").parameter("b"), "c");
  EXPECT_THROW(Target::parse("nonsense"), Error);
}

TEST(Target, UndoesPercentEncode) {
  std::string all;
  for (int byte = 0; byte < 256; ++byte) all += static_cast<char>(byte);
  const Target target = Target::parse("/" + percentEncode(all) + "?a=" + percentEncode(all));
  EXPECT_THAT(target.segments, ElementsAre(all));
  EXPECT_EQ(target.parameter("a"), all);
}

TEST(Endpoint, NeedsAHostAndAPort) {
  EXPECT_EQ(Endpoint::parse("[::1]:80").text(), "[::1]:80");
  for (const char* text : {"8080", ":8080", "host", "host:", "host:65536", "::1:80", "a@b:1"}) {
    EXPECT_THROW(Endpoint::parse(text), Error) << text;
  }
  EXPECT_TRUE(Endpoint::parse("127.1.2.3:0").isLoopback());
  EXPECT_FALSE(Endpoint::parse("127.example:0").isLoopback());
  EXPECT_FALSE(Endpoint::parse("[::]:0").isLoopback());
}

TEST(Router, TellsItsRefusalsApart) {
  Router<int> router;
  router.add("GET", "/boxes/{id}", 1);
  router.add("DELETE", "/boxes/{id}", 2);
  router.add("POST", "/boxes/{id}:pause", 3);
  router.add("GET", "/templates/{name}", 4);
  router.add("*", "/proxy/{rest...}", 5);
  const auto match = [&](const char* method, const char* path) {
    return router.match(method, Target::parse(path).segments);
  };
  EXPECT_EQ(router[match("HEAD", "/boxes/a")], 1);
  EXPECT_EQ(router[match("POST", "/boxes/a:pause")], 3);
  EXPECT_THAT(match("POST", "/boxes/a%20b:pause").parameters, ElementsAre(Pair("id", "a b")));
  EXPECT_EQ(match("PUT", "/boxes/a").allow, "DELETE, GET, HEAD");
  EXPECT_EQ(match("GET", "/boxes/a:pause").outcome, Outcome::MethodNotAllowed);
  EXPECT_EQ(match("POST", "/boxes/a:fly").outcome, Outcome::UnknownAction);
  EXPECT_EQ(match("GET", "/boxes/").outcome, Outcome::NotFound);
  EXPECT_EQ(match("GET", "/boxes/a/b").outcome, Outcome::NotFound);
  EXPECT_THAT(match("GET", "/templates/a:b").parameters, ElementsAre(Pair("name", "a:b")));
  EXPECT_THAT(match("PUT", "/proxy/a/b:c").parameters, ElementsAre(Pair("rest", "a/b:c")));
  EXPECT_THAT(match("PUT", "/proxy").parameters, ElementsAre(Pair("rest", "")));
}

TEST(EventReader, SkipsAByteOrderMarkAndAnIdWithNul) {
  using namespace std::string_view_literals;
  EventReader reader;
  reader.feed("\xEF\xBB\xBFid: 1\nid: 2\0\ndata: a\n\n"sv);
  EXPECT_THAT(reader.next().value(), testing::FieldsAre("", "a", "1"));
}

TEST(EventReader, TakesAnyLineEndingCutAnywhere) {
  EventReader reader;
  const std::string stream = ": hi\n\nid: 7\r\nevent:out\rdata: a\r\ndata:  b\n\r\ndata\n\ndata: x";
  for (const char letter : stream) reader.feed({&letter, 1});
  EXPECT_THAT(reader.next().value(), testing::FieldsAre("out", "a\n b", "7"));
  EXPECT_THAT(reader.next().value(), testing::FieldsAre("", "", ""));
  EXPECT_FALSE(reader.next());
  EXPECT_THROW(EventReader(8).feed("data: 123456"), Error);
}

// Gives its bytes a few at a time.
struct Trickle final : Stream {
  Trickle(std::string_view all, size_t each) : bytes(all), step(each) {}
  Task<size_t> read(std::span<char> buffer) override {
    const size_t count = bytes.copy(buffer.data(), step);
    bytes.remove_prefix(count);
    co_return count;
  }
  Task<> write(std::string_view) override { co_return; }
  void finish() override {}
  void close() override {}

  std::string_view bytes;
  size_t step;
};

LOOP_TEST(Reader, TakesMessagesCutAnywhere) {
  const std::string message =
      "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
      "3;x=y\r\nabc\r\nA\r\n0123456789\r\n0\r\nTrailing: 1\r\n\r\n"
      "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nD\r\nabc0123456789\r\n0\r\n\r\n"
      "POST / HTTP/1.1\r\nContent-Length: 13\r\n\r\nabc0123456789";
  for (size_t step = 1; step <= message.size(); ++step) {
    Connection connection(std::make_shared<Trickle>(message, step));
    for (int count = 0; count < 3; ++count) {
      const auto reader = Reader::make(connection, Reader::Kind::Request);
      co_await reader->readHead(100);
      const std::string body = co_await reader->readAll(100);
      EXPECT_EQ(body, "abc0123456789") << step;
    }
  }
}

}  // namespace
}  // namespace sandlot::http
