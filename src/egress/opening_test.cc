#include "egress/opening.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "egress/wire_reader.h"

namespace sandlot::egress {
namespace {

using namespace std::string_literals;
using Kind = Opening::Kind;

std::string counted(const std::string& bytes) { return twoBytes(bytes.size()) + bytes; }

std::string serverName(const std::string& name) {
  return twoBytes(0) + counted(counted('\0' + counted(name)));
}

std::string clientHello(const std::string& extensions, size_t recordSize = 16384) {
  const std::string padding = twoBytes(21) + counted(std::string(100, '\0'));
  const std::string handshake =
      "\1\0"s + counted("\3\3" + std::string(32, 'r') + '\0' + counted("\x13\1") + "\1\0"s +
                        counted(padding + extensions));
  std::string records;
  for (size_t start = 0; start < handshake.size(); start += recordSize) {
    records += "\x16\3\1" + counted(handshake.substr(start, recordSize));
  }
  return records;
}

Kind kindOf(const std::string& bytes) { return parseOpening(bytes).kind; }

RC_GTEST_PROP(Opening, FindsTheServerNameHoweverTheHelloIsCut, (uint8_t recordSize, uint16_t cut)) {
  const std::string hello = clientHello(serverName("Example.com"), recordSize + 1);
  RC_ASSERT(parseOpening(hello + "\x17 early data") == (Opening{Kind::Tls, "Example.com"}));
  RC_ASSERT(kindOf(hello.substr(0, cut % hello.size())) == Kind::Incomplete);
}

RC_GTEST_PROP(Opening, GivesOnlyPrintableNames, (uint8_t offset, char value)) {
  std::string hello = clientHello(serverName("example.com"));
  hello[hello.size() - 1 - offset % 30] = value;
  for (const char letter : parseOpening(hello).name) RC_ASSERT(letter > ' ' && letter <= '~');
}

TEST(Opening, TakesAHelloWithoutAName) {
  EXPECT_EQ(parseOpening(clientHello("")), Opening{Kind::Tls});
}

TEST(Opening, RefusesAHelloThatAServerCouldReadDifferently) {
  EXPECT_EQ(kindOf(clientHello(serverName("a") + serverName("b"))), Kind::Malformed);
  const std::string two = '\0' + counted("a") + '\0' + counted("b");
  EXPECT_EQ(kindOf(clientHello(twoBytes(0) + counted(counted(two)))), Kind::Malformed);
  EXPECT_EQ(kindOf(clientHello(serverName("a\0b"s))), Kind::Malformed);
  EXPECT_EQ(kindOf(clientHello(serverName("a") + '\0')), Kind::Malformed);
  EXPECT_EQ(kindOf("\x15\3\1\0\2\1\0"s + clientHello(serverName("a"))), Kind::Malformed);
}

TEST(Opening, RefusesWhatNeverEnds) {
  EXPECT_EQ(kindOf(clientHello(twoBytes(9) + counted(std::string(kMaxOpeningSize, 'x')))),
            Kind::Malformed);
  EXPECT_EQ(kindOf("GET /" + std::string(kMaxOpeningSize, 'x')), Kind::Malformed);
}

TEST(Opening, FindsTheHostOfARequest) {
  for (const auto& [request, name] : {
           std::pair{"GET / HTTP/1.1\r\nA: b\r\nhOST:  Example.com:8080 \r\n", "Example.com"},
           {"PROPFIND /x HTTP/1.1\nHost:[2001:db8::1]:80\n", "2001:db8::1"},
           {"GET / HTTP/1.1\r\nHost: [::1]\r\n", "::1"},
           {"GET http://decoy@real.test:81/a HTTP/1.1\r\nHost: decoy\r\n", "real.test"},
           {"GET /?to=http://decoy/ HTTP/1.1\r\nHost: real.test\r\n", "real.test"},
           {"\r\nGET / HTTP/1.1\r\nHost: real.test\r\n", "real.test"},
           {"GET / HTTP/1.0\r\n\r\nHost: body\r\n", ""},
       }) {
    EXPECT_EQ(parseOpening(request), (Opening{Kind::Http, name})) << request;
  }
}

TEST(Opening, WaitsOnlyForWhatMayBecomeARequest) {
  for (const char* bytes : {"", "G", "POST /a HT", "GET / HTTP/1.1\r\nHost: exam"}) {
    EXPECT_EQ(kindOf(bytes), Kind::Incomplete) << bytes;
  }
  for (const char* bytes : {"SSH-2.0-x\r\n", "PING", "GET key\r\n", "\r\n", "\x16\x7F"}) {
    EXPECT_EQ(kindOf(bytes), Kind::Other) << bytes;
  }
}

TEST(Opening, LetsNoRequestPassForAnotherProtocolOnAWebPort) {
  const auto kindOnWebPort = [](const char* bytes) { return parseOpening(bytes, true).kind; };
  for (const char* bytes : {"\r\n", "\r", " \r\n", "PROPF", "get /", "\r\nGET  /"}) {
    EXPECT_EQ(kindOnWebPort(bytes), Kind::Incomplete) << bytes;
  }
  for (const char* bytes : {"GET / http/1.1\r\n", "GET /\tHTTP/1.1\r\n", "GET / HTTP/2.0\r\n",
                            "GET\thttp://real.test/ HTTP/1.1\r\nHost: decoy\r\n"}) {
    EXPECT_EQ(kindOnWebPort(bytes), Kind::Malformed) << bytes;
  }
  for (const char* bytes : {"SSH-2.0-x\r\n", "PRI * HTTP/2.0\r\n"}) {
    EXPECT_EQ(kindOnWebPort(bytes), Kind::Other) << bytes;
  }
  EXPECT_EQ(parseOpening(" \r\nGET / HTTP/1.1\r\nHost: a\r\n", true), (Opening{Kind::Http, "a"}));
}

}  // namespace
}  // namespace sandlot::egress
