#include "api/native/requests.h"

#include <gmock/gmock.h>

#include "api/refusal.h"

namespace sandlot::api::native {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

template <typename Reader>
auto read(Reader reader, const std::string& text) {
  const json::value document = parseJson(text);
  return reader(Field(document));
}

// "STATUS FIELD: MESSAGE"
template <typename Reader>
std::string verdict(Reader reader, const std::string& text) {
  try {
    read(reader, text);
    return "accepted";
  } catch (const Error&) {
    const Refusal refusal = Refusal::current();
    return std::to_string(refusal.status()) + " " + std::string(refusal.detail("field")) + ": " +
           refusal.what();
  }
}

std::string create(const std::string& members) {
  return verdict(readNewSandbox, R"({"template":"base",)" + members + "}");
}

std::string withTemplate(const std::string& reference) {
  return verdict(readNewSandbox, R"({"template":")" + reference + R"("})");
}

TEST(Requests, BrokenJsonIs400AndTheWrongShape422) {
  EXPECT_THAT(verdict(readNewSandbox, R"({"template":)"),
              StartsWith("400 : the body is not valid"));
  EXPECT_THAT(verdict(readNewSandbox, "{} {}"), StartsWith("400"));
  EXPECT_THAT(verdict(readNewSandbox, ""), StartsWith("400 : the body is empty"));
  EXPECT_THAT(verdict(readNewSandbox, std::string(1000, '[')), HasSubstr("64 levels"));
  EXPECT_EQ(verdict(readNewSandbox, "[]"), "422 : the body must be an object, not an array");
  EXPECT_THAT(verdict(readNewSandbox, "{}"), StartsWith("422 template: template is required"));
  EXPECT_THAT(create(R"("resources":{"vcpu":1.5})"), StartsWith("422 resources.vcpu"));
  EXPECT_THAT(create(R"("metadata":{"a":[]})"), StartsWith("422 metadata: metadata['a']"));
}

TEST(Requests, TakeAByteOrderMarkNullsAndUnknownFields) {
  EXPECT_EQ(verdict(readNewSandbox, "\xEF\xBB\xBF{\"template\":\"base\"}\r\n"), "accepted");
  EXPECT_EQ(create(R"("name":null,"env":null,"network_policy":null,"novel":[1])"), "accepted");
}

TEST(Requests, TemplateReferences) {
  for (const auto* good : {"base", "a.b_c-d:_v1.2", "base@sha256:0123456789ab"}) {
    EXPECT_EQ(withTemplate(good), "accepted");
  }
  for (const auto* bad : {"", "a/b", "base:", "base:-x", ":x", "a:b:c", "base@sha256:0123456789a",
                          "base@sha256:0123456789AB", "base@x"}) {
    EXPECT_THAT(withTemplate(bad), StartsWith("400 template")) << bad;
  }
}

TEST(Requests, LimitsAreExactAndNameTheField) {
  EXPECT_EQ(create(R"("resources":{"vcpu":0})"),
            "400 resources.vcpu: resources.vcpu is 0, and must be from 1 to 32");
  EXPECT_THAT(create(R"("resources":{"disk_mib":18446744073709551615})"),
              StartsWith("400 resources.disk_mib"));
  EXPECT_EQ(create(R"("env":{"A":")" + std::string(8192, 'x') + R"("})"), "accepted");
  EXPECT_THAT(create(R"("env":{"A":")" + std::string(8193, 'x') + R"("})"), StartsWith("400 env"));
  EXPECT_THAT(create(R"("env":{"A":"\u0000"})"), StartsWith("400 env"));
  EXPECT_THAT(create(R"("env":{"A=B":""})"), StartsWith("400 env"));
}

TEST(Requests, IdlePolicy) {
  const auto expiry = [](const std::string& members) {
    return read(readNewSandbox, R"({"template":"base")" + members + "}").expiry;
  };
  EXPECT_FALSE(expiry("").value().wakeOnAccess);
  EXPECT_FALSE(expiry(R"(,"auto_lifecycle":{})"));
  EXPECT_TRUE(expiry(R"(,"idle_timeout":"1.5m")").value().wakeOnAccess);
  EXPECT_EQ(expiry(R"(,"idle_timeout":"1s","idle_action":"delete")").value().action,
            store::Action::Delete);
  EXPECT_THAT(create(R"("idle_timeout":"1.5s")"), StartsWith("400 idle_timeout"));
  EXPECT_THAT(create(R"("idle_action":"delete")"), StartsWith("400 idle_action"));
  EXPECT_THAT(create(R"("idle_timeout":"1s","auto_lifecycle":{})"), StartsWith("400"));
}

TEST(Requests, WhatIsNotBuiltIsRefused) {
  for (const auto* members : {R"("runtime":"gv")", R"("volume_mounts":[{}])"}) {
    EXPECT_THAT(create(members), HasSubstr("not supported")) << members;
  }
  EXPECT_THAT(verdict(readSandboxUpdate, R"({"resources":{}})"), HasSubstr("not supported"));
}

TEST(Requests, MetadataComesOutInOneOrder) {
  const auto metadata = read(readSandboxUpdate, R"({"metadata":{"b":true,"a":-1}})");
  EXPECT_EQ(json::serialize(metadata.at("metadata")), R"({"a":-1,"b":true})");
}

TEST(Requests, Commands) {
  EXPECT_THAT(verdict(readCommand, R"({"command":[]})"), StartsWith("400 command"));
  EXPECT_THAT(verdict(readCommand, R"({"command":"ls"})"), StartsWith("422 command"));
  EXPECT_THAT(verdict(readCommand, R"({"command":["a"],"env":{"1A":""}})"), StartsWith("400 env"));
  EXPECT_THAT(verdict(readCommand, R"({"command":["a"],"pty":{"cols":0,"rows":1}})"),
              StartsWith("400 pty: pty.cols"));
  const auto request = read(readExec, R"({"command":["a",""],"encoding":"base64","input":"AP8="})");
  EXPECT_THAT(request.command.arguments, testing::ElementsAre("a", ""));
  EXPECT_EQ(request.input, std::string("\0\xFF", 2));
}

}  // namespace
}  // namespace sandlot::api::native
