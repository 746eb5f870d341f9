#include "store/objects/format.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "base/error.h"

namespace sandlot::store {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

std::string encoded(uint64_t size, const std::map<uint64_t, std::string>& runs) {
  std::string object;
  ObjectEncoder encoder(size, [&](std::string_view bytes) { object += bytes; });
  for (const auto& [offset, bytes] : runs) encoder.add(offset, bytes);
  encoder.finish();
  return object;
}

std::string decoded(std::string_view object, size_t step = SIZE_MAX) {
  std::string content;
  ObjectDecoder decoder("key", [&](uint64_t offset, std::string_view bytes) {
    content.resize(offset);
    content += bytes;
  });
  for (; !object.empty(); object.remove_prefix(std::min(step, object.size()))) {
    decoder.feed(object.substr(0, step));
  }
  content.resize(decoder.finish());
  return content;
}

RC_GTEST_PROP(ObjectFormat, GivesTheFileBackHoweverItArrives,
              (const std::vector<std::pair<uint8_t, std::string>>& pieces, uint8_t tail,
               uint8_t step)) {
  std::string file;
  std::map<uint64_t, std::string> runs;
  for (const auto& [hole, bytes] : pieces) {
    file.append(hole, '\0');
    runs[file.size()] = bytes;
    file += bytes;
  }
  file.append(tail, '\0');
  RC_ASSERT(decoded(encoded(file.size(), runs), step + 1) == file);
}

TEST(ObjectFormat, DataThatGrowsManyTimesOverIsPassedOnWhole) {
  const std::string file(4 << 20, 'a');
  const std::string object = encoded(file.size(), {{0, file}});
  EXPECT_LT(object.size(), 4096);
  EXPECT_TRUE(decoded(object) == file);
}

TEST(ObjectFormat, NoChangedBitGivesOtherContent) {
  const std::string object = encoded(40, {{3, "some"}, {20, "more data"}});
  const std::string file = decoded(object);
  for (size_t bit = 0; bit < object.size() * 8; ++bit) {
    std::string changed = object;
    changed[bit / 8] = static_cast<char>(changed[bit / 8] ^ (1 << bit % 8));
    try {
      EXPECT_EQ(decoded(changed), file) << "bit " << bit;
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), Code::FailedPrecondition);
    }
  }
}

TEST(ObjectFormat, RefusesWhatIsCutOrGoesOn) {
  const std::string object = encoded(10, {{0, "content"}});
  for (size_t size = 0; size < object.size(); ++size) {
    EXPECT_THAT([&] { decoded(object.substr(0, size)); }, ThrowsMessage<Error>(HasSubstr("early")));
  }
  EXPECT_THAT([&] { decoded(object + "x"); }, ThrowsMessage<Error>(HasSubstr("after its end")));
}

TEST(ObjectFormat, RefusesRunsThatOverlapOrLieOutside) {
  const auto outOfPlace = ThrowsMessage<Error>(HasSubstr("out of place"));
  EXPECT_THAT([] { decoded(encoded(9, {{0, "abc"}, {2, "d"}})); }, outOfPlace);
  EXPECT_THAT([] { decoded(encoded(9, {{8, "ab"}})); }, outOfPlace);
  EXPECT_THAT([] { decoded(encoded(9, {{UINT64_MAX, "ab"}})); }, outOfPlace);
}

TEST(ObjectFormat, SaysThatANewerFormatNeedsANewerSandlot) {
  std::string object = encoded(0, {});
  ASSERT_EQ(object.substr(0, 8), "sandlot\x01");
  object[7] = 2;
  EXPECT_THAT([&] { decoded(object); }, ThrowsMessage<Error>(HasSubstr("has format 2")));
}

}  // namespace
}  // namespace sandlot::store
