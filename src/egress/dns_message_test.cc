#include "egress/dns_message.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "egress/resolvers.h"

namespace sandlot::egress::dns {
namespace {

using namespace std::string_literals;

const std::string kQuestion = "\3wWw\4site\0\0\1\0\1"s;
const std::string kQuery = "\x12\x34\1\0\0\1\0\0\0\0\0\0"s + kQuestion;
const Query kParsed{.id = 0x1234, .name = "wWw.site", .type = kTypeA};
// A CNAME, and its target's address.
const std::string kAnswer = "\x12\x34\x81\x80\0\1\0\2\0\0\0\0"s + kQuestion +
                            "\xC0\x0C\0\5\0\1\0\0\0\x3C\0\4\1x\xC0\x10"s +
                            "\1x\xC0\x10\0\1\0\1\0\0\0\x3C\0\4\1\2\3\4"s;

std::string with(std::string bytes, size_t offset, char value) {
  bytes.at(offset) = value;
  return bytes;
}

TEST(DnsQuery, IsReadAndWritten) {
  EXPECT_EQ(parseQuery(kQuery), kParsed);
  EXPECT_EQ(encodeQuery(kParsed), kQuery);
}

TEST(DnsQuery, IsWrittenAnewWithoutWhatWasSmuggledIn) {
  const std::string options = "\0\0\x29\x10\0\0\0\x80\0\0\x0A\0\x0A\0\6secret"s;
  const Query query = parseQuery(with(kQuery, 11, 1) + options + "secret").value();
  EXPECT_EQ(query.udpSize, 4096);
  EXPECT_TRUE(query.wantsSignatures);
  EXPECT_EQ(encodeQuery(query).find("secret"), std::string::npos);
}

TEST(DnsQuery, IsRefusedIfCutShort) {
  for (size_t size = 0; size < kQuery.size(); ++size) {
    EXPECT_FALSE(parseQuery(kQuery.substr(0, size))) << size;
  }
}

TEST(DnsQuery, IsRefusedUnlessItIsOneOrdinaryQuestion) {
  EXPECT_FALSE(parseQuery(with(kQuery, 2, '\x81')));  // An answer.
  EXPECT_FALSE(parseQuery(with(kQuery, 2, '\x28')));  // An update.
  EXPECT_FALSE(parseQuery(with(kQuery, 5, 2) + kQuestion));
  EXPECT_FALSE(parseQuery(with(kQuery, 12, '\xC0') + std::string(300, '\0')));  // A pointer.
  EXPECT_FALSE(parseQuery(with(kQuery, 14, '.')));
  EXPECT_FALSE(parseQuery(with(kQuery, kQuery.size() - 1, 3)));  // The class CHAOS.
  Query tooLong = kParsed;
  while (tooLong.name.size() <= 253) tooLong.name += ".label";
  EXPECT_FALSE(parseQuery(encodeQuery(tooLong)));
}

TEST(DnsQuery, DrawsNoComplaintIfItIsAnAnswerOrHasNoHeader) {
  EXPECT_EQ(complaintAbout(kQuery.substr(0, 12)), "\x12\x34\x81\x81\0\0\0\0\0\0\0\0"s);
  EXPECT_EQ(complaintAbout(kQuery.substr(0, 11)), "");
  EXPECT_EQ(complaintAbout(kAnswer), "");
}

TEST(DnsAnswer, GivesTheAddressesBehindAnAlias) {
  EXPECT_EQ(parseAnswer(kAnswer, kParsed).value().addresses,
            std::vector{Address::parse("1.2.3.4").value()});
}

TEST(DnsAnswer, MustBeWholeAndMatchTheQuery) {
  EXPECT_FALSE(parseAnswer(with(kAnswer, 1, 0), kParsed));
  EXPECT_FALSE(parseAnswer(with(kAnswer, 13, 'x'), kParsed));
  EXPECT_FALSE(parseAnswer(kQuery, kParsed));
  const std::string cut = kAnswer.substr(0, kAnswer.size() - 1);
  EXPECT_FALSE(parseAnswer(cut, kParsed));
  EXPECT_TRUE(parseAnswer(with(cut, 2, '\x83'), kParsed));  // It says that it is truncated.
}

TEST(DnsAnswer, TakesAnotherIdAndSpelling) {
  const Query other{.id = 7, .name = "WWW.SITE", .type = kTypeA};
  const std::string answer = readdress(kAnswer, other);
  EXPECT_EQ(parseAnswer(answer, other).value().addresses.size(), 1);
  EXPECT_EQ(answer.substr(13, 3), "WWW");
}

RC_GTEST_PROP(DnsQuery, MeansTheSameOnceWrittenAnew, (uint8_t offset, char value)) {
  const auto query = parseQuery(with(kQuery, offset % kQuery.size(), value));
  if (query) RC_ASSERT(parseQuery(encodeQuery(*query)) == query);
}

TEST(ResolvConf, GivesItsNameServers) {
  const auto servers = parseResolvConf(
      "# nameserver 9.9.9.9\nsearch x\nnameserver\t10.0.0.2 # ours\r\nnameserver what\n"
      "nameserver ::1\r\n");
  const std::vector<Peer> expected{{Address::parse("10.0.0.2").value(), 53},
                                   {Address::parse("::1").value(), 53}};
  EXPECT_EQ(servers, expected);
}

}  // namespace
}  // namespace sandlot::egress::dns
