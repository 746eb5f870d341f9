#include "control/network/policies.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "control/network/settings.h"
#include "egress/policy/options.h"

namespace sandlot::control {
namespace {

using egress::Selector;
using testing::ElementsAre;
using testing::HasSubstr;

// The first format, as it is on disk. It must stay readable.
json::object stored() {
  return json::parse(R"({"format":1,"profiles":["mirror"],"policy":{
    "precedence":"allow_first","allows_by_default":true,"allow":["a.test:443"],"deny":["0.0.0.0/0"],
    "intercepts":true,"exemptions":["*.b.test"],"resolvers":["11.0.0.53"],
    "header_rules":[{"id":"r","host":"a.test","port":443,"path_prefix":"/v1","methods":["GET"],
      "headers":[{"name":"Authorization","value":[{"kind":"literal","text":"Bearer "},
        {"kind":"secret","text":"key"},{"kind":"reference","text":"id"}]}]}],
    "proxy":{"kind":"socks5","address":"p.test:1080","username":"me","password":"pass",
      "tls":{"server_name":"q.test","ca":""}}}})")
      .as_object();
}

NetworkPolicies policies() {
  egress::Options options;
  options.profiles["mirror"] = {.isDefault = true, .allow = {*Selector::parse("m.test")}};
  options.profiles["extra"] = {};
  const auto seal = [](const std::string& owner, std::string_view plain) {
    return owner + std::string(plain);
  };
  const auto open = [](const std::string& owner, std::string_view sealed) {
    if (!sealed.starts_with(owner)) throw Error(Code::Internal, "not sealed for " + owner);
    return std::string(sealed.substr(owner.size()));
  };
  return {options, {seal, open}};
}

Task<> compileInto(egress::Policy& policy, json::object record) {
  NetworkPolicies compiler = policies();
  const auto compiled = co_await compiler.compile("org:", compiler.seal("org:", record));
  policy = *compiled;
}

std::vector<std::string> labelsOf(const json::object& record) {
  egress::Policy policy;
  runLoop(compileInto(policy, record));
  std::vector<std::string> labels;
  for (const egress::Rule& rule : policy.rules) labels.push_back(rule.label);
  return labels;
}

TEST(NetworkSettings, KeepEverythingOfTheFirstFormat) {
  EXPECT_EQ(NetworkSettings::fromRecord(stored()).toRecord(), stored());
  EXPECT_THAT(credentialReferencesOf(stored()), ElementsAre("id"));
}

TEST(NetworkPolicies, OrderRulesByTheirPrecedenceWithProfilesLast) {
  json::object record = stored();
  EXPECT_THAT(labelsOf(record),
              ElementsAre("allow a.test:443", "deny 0.0.0.0/0", "profile mirror: allow m.test"));
  record["policy"].as_object()["precedence"] = "deny_first";
  EXPECT_THAT(labelsOf(record),
              ElementsAre("deny 0.0.0.0/0", "allow a.test:443", "profile mirror: allow m.test"));
}

TEST(NetworkPolicies, SealPasswordsAndLiteralText) {
  const std::string sealed = json::serialize(policies().seal("org:", stored()));
  EXPECT_THAT(sealed, HasSubstr("org:pass"));
  EXPECT_THAT(sealed, HasSubstr("org:Bearer"));
  egress::Policy policy;
  runLoop(compileInto(policy, stored()));
  EXPECT_EQ(policy.proxy->password, "pass");
  EXPECT_EQ(policy.headerRules[0].headers[0].value[0].text, "Bearer ");
}

TEST(NetworkPolicies, RefuseWhatTheyCannotPutInForce) {
  const json::object good = policies().seal("org:", stored());
  const auto problem = [&](std::string_view pointer, const json::value& value) -> std::string {
    json::value record = good;
    record.at_pointer(pointer) = value;
    const auto error = policies().problemWith("org:", record.as_object());
    return error ? error->what() : "none";
  };
  EXPECT_EQ(problem("/format", 1), "none");
  EXPECT_THAT(problem("/format", 2), HasSubstr("newer"));
  EXPECT_THAT(problem("/profiles/0", "gone"), HasSubstr("'gone'"));
  EXPECT_THAT(problem("/policy/deny/0", "0.0.0/0"), HasSubstr("damaged"));
  EXPECT_THAT(problem("/policy/proxy/password", "other:pass"), HasSubstr("not sealed"));
}

TEST(NetworkPolicies, SelectTheDefaultProfilesAsAdjusted) {
  EXPECT_THAT(policies().selectProfiles(""), ElementsAre("mirror"));
  EXPECT_THAT(policies().selectProfiles(" +extra  -mirror"), ElementsAre("extra"));
  for (const char* words : {"extra", "+", "+none", "-none"}) {
    EXPECT_THROW(policies().selectProfiles(words), Error) << words;
  }
}

TEST(NetworkPolicies, KeepProfilesApartFromThePolicy) {
  const json::object onlyProfiles = NetworkSettings{.profiles = {"extra"}}.toRecord();
  const json::object inherited = withTemplateDefault(onlyProfiles, stored());
  EXPECT_EQ(inherited.at("policy"), stored().at("policy"));
  EXPECT_EQ(withProfilesOf({}, inherited), onlyProfiles);
}

}  // namespace
}  // namespace sandlot::control
