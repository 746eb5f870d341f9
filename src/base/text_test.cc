#include "base/text.h"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "base/crypto.h"
#include "base/ids.h"
#include "base/json.h"

namespace sandlot {
namespace {

TEST(Text, AnyBytesBecomeTextThatJsonAccepts) {
  EXPECT_EQ(validUtf8("é\xFF\xE2\x82"), "é\uFFFD\uFFFD\uFFFD");
  EXPECT_TRUE(rc::check([](const std::string& bytes) {
    const json::value text(validUtf8(bytes));
    RC_ASSERT(json::parse(json::serialize(text)) == text);
  }));
}

TEST(Text, QuotingDisarmsTerminalEscapes) {
  EXPECT_EQ(quote("a\x1b[2J\n"), "'a\\x1b[2J\\x0a'");
  EXPECT_EQ(quote("abcdef", 3), "'abc...'");
}

TEST(Text, FieldsMatchWholeKeys) {
  EXPECT_EQ(numberFieldOf("Pss_Anon: 1 kB\nPss:   20 kB\n", "Pss"), 20);
  EXPECT_EQ(fieldOf("model name\t: A B\n", "model name"), "A B");
}

TEST(Base64, RoundTripsAndRefusesDamage) {
  EXPECT_TRUE(rc::check([](const std::string& bytes) {
    RC_ASSERT(fromBase64(toBase64(bytes)).value() == bytes);
    RC_ASSERT(fromBase64(toBase64Url(bytes)).value() == bytes);
  }));
  for (const char* damaged : {"a", "a=bc", "ab!d", "abc\n"}) EXPECT_FALSE(fromBase64(damaged));
}

TEST(Ids, AreWellFormedAndRise) {
  std::string previous;
  for (int count = 0; count < 10000; ++count) {
    const std::string id = newId("sbx_");
    ASSERT_TRUE(isId(id, "sbx_")) << id;
    ASSERT_GT(id, previous);
    previous = id;
  }
  EXPECT_FALSE(isId(previous, "op_"));
  EXPECT_FALSE(isId(previous + "0", "sbx_"));
}

}  // namespace
}  // namespace sandlot
