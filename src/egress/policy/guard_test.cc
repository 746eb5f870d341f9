#include "egress/policy/guard.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

namespace sandlot::egress {
namespace {

constexpr std::string_view kOwn = "11.0.0.1";

bool passes(std::string_view address, const std::vector<std::string>& opened = {}) {
  std::vector<Range> ranges;
  for (const std::string& text : opened) ranges.push_back(Range::parse(text).value());
  const Guard guard(ranges, [](const Address& asked) { return asked.text() == kOwn; });
  return !guard.refusal(Address::parse(address).value());
}

// Itself; mapped, compatible and translated; behind NAT64, local NAT64, 6to4 and Teredo.
std::vector<std::string> spellingsOf(const std::string& v4) {
  const Address address = Address::parse(v4).value();
  const auto byte = [&](size_t index) { return static_cast<uint8_t>(address.bytes()[index]); };
  const std::string hex =
      fmt::format("{:02x}{:02x}:{:02x}{:02x}", byte(0), byte(1), byte(2), byte(3));
  return {v4,
          "::ffff:" + v4,
          "0:0:0:0:0:FFFF:" + hex,
          "::" + v4,
          "::ffff:0:" + v4,
          "64:ff9b::" + v4,
          "64:ff9b:1::" + v4,
          "2002:" + hex + "::1",
          "2001:0:" + hex + "::1"};
}

TEST(Guard, RefusesEverySpellingOfWhatIsNotPublic) {
  for (const char* v4 :
       {"0.0.0.0",         "0.255.255.255",   "10.0.0.0",       "10.255.255.255",  "100.64.0.0",
        "100.100.100.200", "100.127.255.255", "127.0.0.1",      "127.255.255.255", "168.63.129.16",
        "169.254.169.254", "172.16.0.0",      "172.31.255.255", "192.0.0.192",     "192.0.2.1",
        "192.168.255.255", "198.19.0.1",      "198.51.100.1",   "203.0.113.1",     "224.0.0.1",
        "255.255.255.255", "11.0.0.1"}) {
    for (const std::string& spelling : spellingsOf(v4)) EXPECT_FALSE(passes(spelling)) << spelling;
  }
  for (const char* v6 : {"::", "::1", "100::1", "2001:db8::1", "3fff::1", "5f00::1", "fc00::1",
                         "fd00:ec2::254", "fe80::1", "fec0::1", "ff02::1"}) {
    EXPECT_FALSE(passes(v6)) << v6;
  }
}

TEST(Guard, PassesThePublicNeighboursOfItsRanges) {
  for (const char* address :
       {"1.0.0.0",           "9.255.255.255",   "11.0.0.0",        "100.63.255.255",
        "100.128.0.0",       "126.255.255.255", "128.0.0.0",       "169.253.255.255",
        "169.255.0.0",       "172.15.255.255",  "172.32.0.0",      "192.0.1.0",
        "192.169.0.0",       "198.20.0.0",      "223.255.255.255", "::ffff:11.0.0.2",
        "64:ff9b::11.0.0.2", "2001:200::",      "2003::",          "2a00::1"}) {
    EXPECT_TRUE(passes(address)) << address;
  }
}

TEST(Guard, OpensWhatTheOperatorListsAndNoMore) {
  EXPECT_TRUE(passes("10.1.2.3", {"10.1.0.0/16"}));
  EXPECT_TRUE(passes("::ffff:10.1.2.3", {"10.1.0.0/16"}));
  EXPECT_FALSE(passes("10.2.0.0", {"10.1.0.0/16"}));
  EXPECT_TRUE(passes(kOwn, {"11.0.0.1"}));
  for (const char* address : {"::ffff:127.0.0.1", "64:ff9b::169.254.169.254", "2002:a00:1::"}) {
    EXPECT_FALSE(passes(address, {"::/0"})) << address;
  }
}

TEST(Guard, KnowsThisMachinesAddresses) {
  EXPECT_TRUE(isHostAddress(*Address::parse("127.0.0.1")));
  EXPECT_FALSE(isHostAddress(*Address::parse("255.255.255.255")));
}

}  // namespace
}  // namespace sandlot::egress
