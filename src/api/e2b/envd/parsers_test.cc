#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "api/e2b/envd/frames.h"
#include "api/e2b/envd/multipart.h"
#include "api/e2b/envd/signature.h"
#include "http/message.h"

namespace sandlot::api::e2b::envd {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;
using testing::ThrowsMessage;
using Texts = std::vector<std::string>;
using Parts = std::vector<std::pair<std::string, std::string>>;

constexpr std::string_view kType = "multipart/form-data; boundary=xx";

std::vector<std::string_view> piecesOf(std::string_view bytes, size_t size) {
  std::vector<std::string_view> pieces;
  for (size_t at = 0; at < bytes.size(); at += size) pieces.push_back(bytes.substr(at, size));
  return pieces;
}

size_t anyPieceSize() { return *rc::gen::inRange<size_t>(1, 200); }

Texts parseFrames(std::string_view body, size_t pieceSize = 1, size_t limit = 1000) {
  FrameParser parser(limit);
  Texts messages;
  for (const std::string_view piece : piecesOf(body, pieceSize)) {
    parser.feed(piece);
    while (auto message = parser.next()) messages.push_back(*message);
  }
  parser.finish();
  return messages;
}

RC_GTEST_PROP(Frames, SurviveAnyCuts, (const Texts& messages)) {
  std::string body;
  for (const std::string& message : messages) body += encodeFrame(FrameKind::Message, message);
  RC_ASSERT(parseFrames(body, anyPieceSize()) == messages);
}

TEST(Frames, HaveABigEndianLength) {
  EXPECT_EQ(encodeFrame(FrameKind::End, std::string(258, 'x')).substr(0, 6), "\2\0\0\1\2x"s);
}

TEST(Frames, RefuseABodyThatIsCutOff) {
  const std::string frame = encodeFrame(FrameKind::Message, "{}");
  for (size_t size = 1; size < frame.size(); ++size) {
    EXPECT_THROW(parseFrames(frame.substr(0, size)), Error) << size;
  }
}

TEST(Frames, RefuseFlagsAndExcessFromTheHeadAlone) {
  EXPECT_THAT([] { parseFrames("\1\0\0\0\2"s); }, ThrowsMessage<Error>(HasSubstr("0x01")));
  EXPECT_THAT([] { parseFrames("\0\xff\xff\xff\xff"s); }, ThrowsMessage<Error>(HasSubstr("limit")));
  EXPECT_THAT(parseFrames("\0\0\0\0\2{}"s, 1, 2), ElementsAre("{}"));
}

// `whole` gets the file name and content of each part that ended, even if this throws.
void parseInto(Parts& whole, std::string_view body, size_t pieceSize, std::string_view type) {
  MultipartParser parser(type);
  Parts::value_type part;
  for (const std::string_view piece : piecesOf(body, pieceSize)) {
    parser.feed(piece);
    while (const auto event = parser.next()) {
      if (const auto* begin = std::get_if<PartBegin>(&*event)) part = {begin->filename, ""};
      if (const auto* data = std::get_if<PartData>(&*event)) part.second += data->bytes;
      if (std::holds_alternative<PartEnd>(*event)) whole.push_back(part);
    }
  }
  parser.finish();
}

Parts parseParts(std::string_view body, size_t pieceSize = 1, std::string_view type = kType) {
  Parts parts;
  parseInto(parts, body, pieceSize, type);
  return parts;
}

std::string formOf(const Parts& parts) {
  std::string body;
  for (const auto& [name, content] : parts) {
    body += "--xx\r\nContent-Disposition: form-data; name=\"file\"; filename=\"" + name;
    body += "\"\r\nContent-Type: text/plain\r\n\r\n" + content + "\r\n";
  }
  return body + "--xx--";
}

std::string anyTextFrom(const Texts& fragments) {
  std::string text;
  for (const auto& fragment : *rc::gen::container<Texts>(rc::gen::elementOf(fragments))) {
    text += fragment;
  }
  return text;
}

RC_GTEST_PROP(Multipart, KeepsContentThatResemblesABoundary, ()) {
  const Texts fragments{"\r",       "\n",        "\r\n",       "--",
                        "\r\n--x.", "\r\n--xxy", "\r\n--xx-y", "\r\n--xx y"};
  const Parts parts{{"a/b", anyTextFrom(fragments)}, {"empty", ""}, {"c", anyTextFrom(fragments)}};
  RC_ASSERT(parseParts(formOf(parts), anyPieceSize()) == parts);
}

RC_GTEST_PROP(Multipart, ReadsAnyBytesAlikeWhereverTheyAreCut, ()) {
  const std::string body =
      anyTextFrom({"\r\n--xx", "\r\n", "\r\n", "-", " ", "a", "\"", "\\", std::string(40, ' '),
                   "\r\n--xx\r\nContent-Disposition: form-data; filename="});
  const auto outcome = [&](size_t pieceSize) {
    Parts parts;
    try {
      parseInto(parts, body, pieceSize, kType);
    } catch (const Error& error) {
      parts.emplace_back("error", error.what());
    }
    return parts;
  };
  RC_ASSERT(outcome(anyPieceSize()) == outcome(body.size() + 1));
}

TEST(Multipart, NeverEndsAPartThatWasCutOff) {
  const std::string body = formOf({{"a", "content"}});
  for (size_t size = 0; size < body.size(); ++size) {
    Parts parts;
    EXPECT_THROW(parseInto(parts, body.substr(0, size), 1, kType), Error) << size;
    EXPECT_TRUE(parts.empty()) << size;
  }
}

TEST(Multipart, TakesAPreamblePaddingAndAnEpilogue) {
  EXPECT_THAT(parseParts("hello\r\n--a;b \t\r\ncontent-disposition:form-data;FILENAME=plain\r\n\r\n"
                         "1\r\n--a;b--\r\nbye",
                         1, "multipart/form-data; charset=utf-8; Boundary=\"a;b\""),
              ElementsAre(Pair("plain", "1")));
}

TEST(Multipart, ReadsNamesAsClientsEscapeThem) {
  const auto nameOf = [](const std::string& sent) {
    return parseParts(formOf({{sent, ""}})).at(0).first;
  };
  EXPECT_EQ(nameOf("/tmp/é; name=%22x%22%0A"), "/tmp/é; name=\"x\"\n");
  EXPECT_EQ(nameOf("100%25 a%20b"), "100%25 a%20b");
  EXPECT_EQ(nameOf(R"(a\\b\"c)"), R"(a\b"c)");
  EXPECT_EQ(nameOf(R"(a\b\)"), R"(a\b\)");
}

TEST(Multipart, SaysWhatIsBroken) {
  const auto refusal = [](const char* words) { return ThrowsMessage<Error>(HasSubstr(words)); };
  EXPECT_THAT([] { parseParts("", 1, "multipart/form-data"); }, refusal("name a boundary"));
  EXPECT_THAT([] { parseParts("--other\r\n"); }, refusal("does not hold the boundary"));
  EXPECT_THAT([] { parseParts("--xx\r\n\r\n"); }, refusal("no Content-Disposition"));
  const std::string endless = "--xx\r\n" + std::string(MultipartParser::kHeadersLimit, 'h');
  EXPECT_THAT([&] { parseParts(endless, 1000); }, refusal("over the limit"));
}

TEST(Multipart, PassesContentOnAsItComes) {
  MultipartParser parser(kType);
  parser.feed("--xx\r\nContent-Disposition: form-data\r\n\r\n\r\n--xx" + std::string(1000, ' '));
  ASSERT_TRUE(parser.next());
  EXPECT_GT(std::get<PartData>(parser.next().value()).bytes.size(), 990);
}

TEST(Signature, CoversThePathTheOperationTheUserAndTheExpiry) {
  const auto isValid = [](std::string_view method, const std::string& query) {
    const auto target = http::Target::parse(
        "/files?signature=v1_gUtH/s9YCJWgCizjfUxuWfhFE4QSydOWEIIvfLwDr6E&" + query);
    return Signature::of(method, target).value().isMadeWith("0tQG31xiMp0IOQfaz9dcwi72L1CPo8e0");
  };
  EXPECT_TRUE(isValid("GET", "path=hello.txt&username=user"));
  EXPECT_FALSE(isValid("POST", "path=hello.txt&username=user"));
  EXPECT_FALSE(isValid("GET", "path=other.txt&username=user"));
  EXPECT_FALSE(isValid("GET", "path=hello.txt&username=root"));
  EXPECT_FALSE(isValid("GET", "path=hello.txt&username=user&signature_expiration=99999999999"));
}

}  // namespace
}  // namespace sandlot::api::e2b::envd
