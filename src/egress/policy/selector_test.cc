#include "egress/policy/selector.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "egress/policy/options.h"

namespace sandlot::egress {
namespace {

std::string respelled(std::string_view text) {
  const auto selector = Selector::parse(text);
  return selector ? selector->text() : "refused";
}

TEST(Selector, HasOneSpelling) {
  EXPECT_EQ(respelled("API.Example.COM."), "api.example.com");
  EXPECT_EQ(respelled("*.Example.com.:80,443"), "*.example.com:80,443");
  EXPECT_EQ(respelled("_sip._tcp.xn--bcher-kva.example"), "_sip._tcp.xn--bcher-kva.example");
  EXPECT_EQ(respelled("192.0.2.77/24"), "192.0.2.0/24");
  EXPECT_EQ(respelled("192.0.2.1/32:22"), "192.0.2.1:22");
  EXPECT_EQ(respelled("::ffff:192.0.2.1"), "192.0.2.1");
  EXPECT_EQ(respelled("::FFFF:c000:200/120"), "192.0.2.0/24");
  EXPECT_EQ(respelled("[2001:DB8:0::/32]:8000-8100"), "[2001:db8::/32]:8000-8100");
  EXPECT_EQ(respelled("2001:db8::80"), "2001:db8::80");
}

TEST(Selector, RefusesWhatIsAmbiguousOrMalformed) {
  for (const char* text : {"",
                           ".",
                           ":",
                           ":80",
                           "[]",
                           "a..b",
                           ".a.b",
                           "a.b..",
                           "a b",
                           "a.b ",
                           "https://a.b",
                           "a.b/path",
                           "*a.b",
                           "a.*.b",
                           "*.",
                           "**.a.b",
                           "b\u00fccher.example",
                           "127.1",
                           "0x7f000001",
                           "2130706433",
                           "010.0.0.1",
                           "256.0.0.1",
                           "1.2.3.4.",
                           "1.2.3.4/33",
                           "1.2.3.4/",
                           "1.2.3.4/-1",
                           "::/129",
                           "::ffff:1.2.3.4/24",
                           "fe80::1%eth0",
                           "a.b:",
                           "a.b:0",
                           "a.b:65536",
                           "a.b:90-80",
                           "a.b:80,",
                           "[a.b]:80"}) {
    EXPECT_EQ(respelled(text), "refused") << text;
  }
  EXPECT_EQ(respelled(std::string("1.2.3.4\0x", 9)), "refused");
  EXPECT_EQ(respelled(std::string(64, 'a') + ".example"), "refused");
}

RC_GTEST_PROP(Selector, ReadsBackWhatItWrites, ()) {
  const auto piece = rc::gen::element<std::string>("1.2.3.4", "a", "B.c", "*.", ".", ":", "::", "/",
                                                   "8", "80", "-", ",", "[", "]", "::ffff:");
  std::string text;
  for (int count = *rc::gen::inRange(1, 5); count > 0; --count) text += *piece;
  const auto selector = Selector::parse(text);
  if (selector) RC_ASSERT(Selector::parse(selector->text()) == selector);
}

RC_GTEST_PROP(Range, HoldsExactlyTheAddressesThatShareItsPrefix, (bool isV6)) {
  const size_t size = isV6 ? 16 : 4;
  auto bytes = *rc::gen::container<std::string>(size, rc::gen::arbitrary<char>());
  const auto full = rc::gen::resize(100, rc::gen::inRange<size_t>(0, 8 * size));
  const size_t prefix = *full;
  const size_t flipped = *full;
  const auto range = Range::parse(Address::fromBytes(bytes)->text() + "/" + std::to_string(prefix));
  RC_ASSERT(range->contains(*Address::fromBytes(bytes)));
  bytes[flipped / 8] = static_cast<char>(bytes[flipped / 8] ^ (0x80 >> flipped % 8));
  RC_ASSERT(range->contains(*Address::fromBytes(bytes)) == (flipped >= prefix));
}

TEST(NamePattern, WildcardTakesWholeLabelsAtAnyDepth) {
  const NamePattern pattern = *NamePattern::parse("*.example.com");
  EXPECT_TRUE(pattern.matches("a.example.com"));
  EXPECT_TRUE(pattern.matches("a.b.example.com"));
  EXPECT_FALSE(pattern.matches("example.com"));
  EXPECT_FALSE(pattern.matches("badexample.com"));
  EXPECT_FALSE(pattern.matches("a.example.com.bad.test"));
}

TEST(ProxyUrl, CarriesEscapedCredentials) {
  const auto proxy = parseProxyUrl("SOCKS5://me:p%40ss:w@rd@[2001:db8::1]:1080/");
  ASSERT_TRUE(proxy);
  EXPECT_EQ(proxy->kind, UpstreamProxy::Kind::Socks5);
  EXPECT_EQ(proxy->username, "me");
  EXPECT_EQ(proxy->password, "p@ss:w@rd");
  EXPECT_EQ(proxy->address.text(), "[2001:db8::1]:1080");
  for (const char* url : {"proxy:3128", "ftp://proxy:21", "http://proxy", "http://a:%4@proxy:1"}) {
    EXPECT_FALSE(parseProxyUrl(url)) << url;
  }
}

}  // namespace
}  // namespace sandlot::egress
