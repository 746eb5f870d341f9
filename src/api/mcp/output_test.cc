#include <gtest/gtest.h>

#include "api/mcp/cell_output.h"
#include "api/mcp/messages.h"
#include "base/crypto.h"

namespace sandlot::api::mcp {
namespace {

json::value resultOf(std::string_view answer, size_t pieceSize) {
  CellOutput output;
  for (size_t at = 0; at < answer.size(); at += pieceSize)
    output.feed(answer.substr(at, pieceSize));
  return output.result().toJson();
}

std::string imageEvent(size_t size) {
  std::string png = "\x89PNG\r\n\x1a\n";
  png.resize(size, 'x');
  return R"({"type": "result", "png": ")" + toBase64(png) + "\"}\n";
}

TEST(McpExcerpt, KeepsBothEndsAndSplitsNoCharacter) {
  Excerpt excerpt;
  excerpt.add("a");
  for (int count = 0; count < 10000; ++count) excerpt.add("€");
  excerpt.add("z");
  const std::string text = excerpt.text();
  EXPECT_TRUE(text.starts_with("a€") && text.ends_with("€z"));
  EXPECT_NE(text.find("€\n[5430 bytes are cut here"), std::string::npos);
  EXPECT_EQ(text.find("\uFFFD"), std::string::npos);
}

TEST(McpExcerpt, CutsNothingThatFits) {
  const std::string fitting(2 * Excerpt::kKeptBytes, 'x');
  Excerpt excerpt;
  excerpt.add(fitting);
  EXPECT_EQ(excerpt.text(), fitting);
}

TEST(McpCellOutput, IsTheSameHoweverItArrives) {
  const std::string answer = R"({"type": "stdout", "text": "caf", "timestamp": 1}
{"type": "stdout", "text": "\u00e9"}
not JSON
{"type": "result", "data": {"text": "hidden", "png": ["x"]}, "text": "42"}
{"type": "error", "name": "Oops", "value": "why", "traceback": ""}
)" + imageEvent(20);
  const json::value whole = resultOf(answer, answer.size());
  EXPECT_EQ(textAt(whole, "/content/0/text"), "café\n42\nOops\nwhy\n");
  EXPECT_EQ(textAt(whole, "/content/1/mimeType"), "image/png");
  EXPECT_EQ(textAt(whole, "/content/2/text"), "[a part of the output could not be read]");
  EXPECT_EQ(whole.at("isError"), true);
  for (size_t size = 1; size < 40; ++size) EXPECT_EQ(resultOf(answer, size), whole) << size;
}

TEST(McpCellOutput, LeavesOutImagesThatAreTooLargeOrTooMany) {
  std::string answer = imageEvent(kMaxImageBytes + 100);
  for (size_t count = 0; count <= CellOutput::kMaxImages; ++count) answer += imageEvent(20);
  const json::array content = resultOf(answer, 4096).at("content").as_array();
  ASSERT_EQ(content.size(), CellOutput::kMaxImages + 2);
  EXPECT_TRUE(getText(content.back(), "text").starts_with("[images left out: 2;"));
}

}  // namespace
}  // namespace sandlot::api::mcp
