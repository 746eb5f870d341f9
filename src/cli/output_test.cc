#include "cli/output.h"

#include <gmock/gmock.h>

#include "base/process.h"

namespace sandlot::cli {
namespace {

// An escape sequence, the one-character form of one, a right-to-left override, and a line break.
constexpr std::string_view kHostile = "é\x1b[2J\xC2\x9B\xE2\x80\xAE\x7F\n";

TEST(Output, CannotDriveATerminal) {
  EXPECT_EQ(printable(kHostile), R"(é\x1b[2J\u009b\u202e\x7f\x0a)");
  EXPECT_EQ(printable("a\n\r\x9B", "\n"), "a\n\\x0d\xEF\xBF\xBD");
  EXPECT_EQ(formatJson(json::value(kHostile)), R"("é\u001b[2J\u009b\u202e\u007f\n")");
}

TEST(Output, AlignsColumnsByLetters) {
  EXPECT_EQ(formatTable({{"éé", "1"}, {"\t", "2"}}), "éé    1\n\\x09  2\n");
}

TEST(Output, QuotesAnyWordForTheShell) {
  const std::string word = "it's $(echo a) `echo b` \\ \"c\"\n*";
  EXPECT_EQ(runTool({"sh", "-c", "printf %s " + shellQuote(word)}), word);
}

}  // namespace
}  // namespace sandlot::cli
