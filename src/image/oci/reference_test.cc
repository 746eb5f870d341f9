#include "image/oci/reference.h"

#include <gmock/gmock.h>

#include "base/error.h"
#include "image/oci/options.h"

namespace sandlot::image {
namespace {

using testing::HasSubstr;

const std::string kDigest = "sha256:" + std::string(64, 'a');

TEST(Reference, FillsInWhatIsLeftOut) {
  const Reference python = Reference::parse("python");
  EXPECT_EQ(python.repository, "library/python");
  EXPECT_EQ(python.text(), "python:latest");
  EXPECT_EQ(Reference::parse(python.registry + "/python:latest"), python);
  EXPECT_EQ(Reference::parse(python.apiHost() + "/library/python"), python);
  EXPECT_EQ(Reference::parse("Registry.Test:5000/Team/app:V1"),
            (Reference{"registry.test:5000", "team/app", "V1"}));
  EXPECT_EQ(Reference::parse("localhost/a@" + kDigest), (Reference{"localhost", "a", "", kDigest}));
  EXPECT_EQ(Reference::parse("[::1]:5000/a").registry, "[::1]:5000");
}

TEST(Reference, IsShownByANameThatMeansTheSame) {
  const std::string hub = Reference::parse("python").registry;
  for (const std::string& text : {hub + "/a.test/b", hub + "/localhost/b", hub + "/library/a/b"}) {
    EXPECT_EQ(Reference::parse(Reference::parse(text).text()), Reference::parse(text)) << text;
  }
}

TEST(Reference, RefusesWhatWouldChangeAUrl) {
  for (const char* text : {"", "a b", "a/../b", "a//b", "a?b", "a:", "a:..", "a:b/c", "a@sha256:0",
                           "https://a.test/b", "a.test:99999/b", "a.test#/b", "a\n"}) {
    EXPECT_THROW(Reference::parse(text), Error) << text;
  }
  EXPECT_THAT([] { Reference::parse("me:hunter2@a.test/b"); },
              testing::ThrowsMessage<Error>(testing::Not(HasSubstr("hunter2"))));
}

TEST(Reference, TakesTheClosestMirror) {
  const std::map<std::string, std::string> mirrors = {{"library", "m.test/official/"},
                                                      {"python", "m.test/py"},
                                                      {"a.test", "m.test:5000"},
                                                      {"a.test/team", "t.test/own"}};
  const auto mirrored = [&](const char* name) {
    return Reference::parse(name).mirrored(mirrors).text();
  };
  EXPECT_EQ(mirrored("node:22"), "m.test/official/node:22");
  EXPECT_EQ(mirrored("python:3"), "m.test/py:3");
  EXPECT_EQ(mirrored("a.test/teams/x"), "m.test:5000/teams/x:latest");
  EXPECT_EQ(mirrored("a.test/team/x"), "t.test/own/x:latest");
  EXPECT_EQ(mirrored("b.test/python"), "b.test/python:latest");
}

TEST(ImageOptions, AreValidated) {
  EXPECT_NO_THROW(validate({.mirrors = {{"library", "m.test:5000/hub"}}, .plainHttp = {"m.test"}}));
  EXPECT_THROW(validate({.mirrors = {{"library", "https://m.test"}}}), Error);
  EXPECT_THROW(validate({.mirrors = {{"python:3.12", "m.test"}}}), Error);
  EXPECT_THROW(validate({.templates = {{"a b", "base"}}}), Error);
  EXPECT_THROW(validate({.plainHttp = {"http://m.test"}}), Error);
}

}  // namespace
}  // namespace sandlot::image
