#include "egress/policy/policy.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>

namespace sandlot::egress {
namespace {

using Texts = std::vector<std::string>;

// Few enough that rules and destinations often meet.
const Texts kNames{"a.test", "b.test", "x.a.test", "y.x.a.test"};
const Texts kPublic{"11.0.0.1", "11.0.0.2", "12.0.0.1", "2a00::1", "64:ff9b::11.0.0.1"};
const Texts kGuarded{"10.0.0.1", "127.0.0.1", "::ffff:169.254.169.254", "fd00::1", "11.9.9.9"};
const Texts kNameSelectors{"a.test", "b.test:443", "*.a.test", "*.x.a.test:80-443", "*"};
const Texts kRangeSelectors{"11.0.0.1", "11.0.0.0/8:22", "10.0.0.0/8", "0.0.0.0/0", "[::/0]:443"};

Decision judge(const Policy& policy, const Destination& destination) {
  const Guard guard({}, [](const Address& address) { return address.text() == "11.9.9.9"; });
  return decide(policy, guard, destination);
}

Rule rule(bool allows, const std::string& selector) {
  return {allows, Selector::parse(selector).value(), selector};
}

Destination to(const std::string& address, uint16_t port, Texts resolved = {},
               std::optional<std::string> claimed = std::nullopt) {
  return {Protocol::Tcp, Address::parse(address).value(), port, std::move(resolved),
          std::move(claimed)};
}

std::string anyOf(const Texts& texts) { return *rc::gen::elementOf(texts); }
bool toss() { return *rc::gen::arbitrary<bool>(); }
Rule anyRule(bool allows) { return rule(allows, anyOf(toss() ? kNameSelectors : kRangeSelectors)); }

Policy anyPolicy() {
  Policy policy{.allowsByDefault = toss()};
  for (int count = *rc::gen::element(0, 1, 2, 3, 5); count > 0; --count) {
    policy.rules.push_back(anyRule(toss()));
  }
  return policy;
}

Destination anyDestination(const Texts& addresses = kPublic) {
  Destination destination = to(anyOf(addresses), *rc::gen::element<uint16_t>(22, 80, 443));
  for (const std::string& name : kNames) {
    if (*rc::gen::element(0, 1, 2, 3) == 0) destination.resolvedNames.push_back(name);
  }
  if (toss()) destination.claimedName = toss() ? anyOf(kNames) : "";
  return destination;
}

RC_GTEST_PROP(Decide, NoPolicyGetsPastTheGuard, ()) {
  const Decision decision = judge(anyPolicy(), anyDestination(kGuarded));
  RC_ASSERT(!decision.allowed && !decision.needsName && decision.rule.starts_with("guard: "));
}

RC_GTEST_PROP(Decide, AnEmptyPolicyLetsNothingOut, ()) {
  const Decision decision = judge(Policy(), anyDestination());
  RC_ASSERT(!decision.allowed && !decision.needsName);
  RC_ASSERT(!decideLookup(Policy(), anyOf(kNames)).allowed);
}

RC_GTEST_PROP(Decide, ADenyRuleNeverOpensAndAnAllowRuleNeverCloses, (bool allows)) {
  const Policy before = anyPolicy();
  Policy after = before;
  const auto place = *rc::gen::inRange<ptrdiff_t>(0, std::ssize(before.rules) + 1);
  after.rules.insert(after.rules.begin() + place, anyRule(allows));
  const Destination destination = anyDestination();
  const std::string name = anyOf(kNames);
  const auto movesRightly = [&](const Decision& from, const Decision& onto) {
    return onto.allowed == from.allowed || onto.allowed == allows;
  };
  RC_ASSERT(movesRightly(judge(before, destination), judge(after, destination)));
  RC_ASSERT(movesRightly(decideLookup(before, name), decideLookup(after, name)));
}

RC_GTEST_PROP(Decide, ClaimingANameOfAnotherAddressGainsNothing, ()) {
  const Policy policy = anyPolicy();
  Destination destination = anyDestination();
  const std::string claim = anyOf(kNames);
  std::erase(destination.resolvedNames, claim);
  destination.claimedName = "";
  const bool withoutClaim = judge(policy, destination).allowed;
  destination.claimedName = claim;
  RC_ASSERT(withoutClaim || !judge(policy, destination).allowed);
}

RC_GTEST_PROP(Decide, WhatIsAllowedWithoutAskingForANameIsAllowedUnderEveryName, ()) {
  const Policy policy = anyPolicy();
  Destination destination = anyDestination();
  destination.claimedName.reset();
  const Decision early = judge(policy, destination);
  destination.claimedName = anyOf(kNames);
  if (toss()) destination.resolvedNames.push_back(*destination.claimedName);
  const Decision late = judge(policy, destination);
  RC_ASSERT(!late.needsName);
  if (!early.needsName && (early.allowed || destination.port != 22)) {
    RC_ASSERT(late.allowed == early.allowed);
  }
}

RC_GTEST_PROP(Decide, LetterCaseAndATrailingDotChangeNothing, ()) {
  const Policy policy = anyPolicy();
  const std::string name = anyOf(kNames);
  std::string spelled = name + (toss() ? "." : "");
  for (char& letter : spelled) letter = toss() ? static_cast<char>(std::toupper(letter)) : letter;
  Destination plain = anyDestination();
  Destination odd = plain;
  plain.claimedName = name;
  odd.claimedName = spelled;
  RC_ASSERT(judge(policy, plain).rule == judge(policy, odd).rule);
  RC_ASSERT(decideLookup(policy, name).rule == decideLookup(policy, spelled).rule);
}

RC_GTEST_PROP(Decide, UnderDefaultDenyOnlyListedNamesAreLookedUp, ()) {
  Policy policy = anyPolicy();
  policy.allowsByDefault = false;
  const std::string name = anyOf(kNames);
  const bool isListed = std::ranges::any_of(policy.rules, [&](const Rule& each) {
    return each.allows && each.selector.pattern() && each.selector.pattern()->matches(name);
  });
  RC_ASSERT(isListed || !decideLookup(policy, name).allowed);
}

TEST(Decide, AnAllowedNameOpensOnlyItsOwnAddressAndPorts) {
  const Policy policy{.rules = {rule(true, "a.test:22,443")}};
  EXPECT_TRUE(judge(policy, to("11.0.0.1", 443, {"a.test"}, "a.test")).allowed);
  EXPECT_TRUE(judge(policy, to("11.0.0.1", 22, {"a.test"})).allowed);
  EXPECT_FALSE(judge(policy, to("11.0.0.1", 80, {"a.test"}, "a.test")).allowed);
  EXPECT_FALSE(judge(policy, to("11.0.0.2", 443, {}, "a.test")).allowed);
  EXPECT_FALSE(judge(policy, to("11.0.0.1", 443, {"a.test"}, "b.test")).allowed);
  EXPECT_TRUE(judge(policy, to("11.0.0.2", 443)).needsName);
  EXPECT_FALSE(judge(policy, to("11.0.0.2", 22)).needsName);
}

TEST(Decide, ADeniedNameSparesItsNeighboursOnOneAddress) {
  const Policy policy{.rules = {rule(false, "a.test")}, .allowsByDefault = true};
  EXPECT_TRUE(judge(policy, to("11.0.0.1", 443, {"a.test", "b.test"}, "b.test")).allowed);
  EXPECT_FALSE(judge(policy, to("11.0.0.1", 443, {"a.test", "b.test"}, "")).allowed);
  EXPECT_FALSE(judge(policy, to("11.0.0.1", 443, {}, "a.test")).allowed);
}

TEST(Decide, ADeniedAddressIsNotReachedOverIpv6) {
  Policy policy{.rules = {rule(false, "11.0.0.1")}, .allowsByDefault = true};
  EXPECT_FALSE(judge(policy, to("::ffff:11.0.0.1", 80)).allowed);
  EXPECT_FALSE(judge(policy, to("64:ff9b::11.0.0.1", 80)).allowed);
  EXPECT_TRUE(judge(policy, to("2a00::1", 80)).allowed);
  policy.rules = {rule(false, "0.0.0.0/0")};
  EXPECT_FALSE(judge(policy, to("2a00::1", 80)).allowed);
  EXPECT_FALSE(decideLookup(policy, "a.test").allowed);
}

Policy withHeaderRules() {
  const NamePattern host = *NamePattern::parse("a.test");
  return {.headerRules = {{"narrow", host, 443, "/v1/", {"POST"}, {{"Authorization", {}}}},
                          {"wide", host, 443, "", {}, {{"authorization", {}}, {"X-Key", {}}}}}};
}

std::string setters(std::string_view method, std::string_view target) {
  const Policy policy = withHeaderRules();
  std::string ids;
  for (const auto& match : headersFor(policy, "A.test.", 443, method, target)) {
    ids += match.rule->id + " ";
  }
  return ids;
}

TEST(HeaderRules, TheFirstThatMatchesSetsEachHeader) {
  for (const char* target : {"/v1", "/v1/", "/v1/a..b", "/v1?x=/../", "/v1/caf%C3%A9"}) {
    EXPECT_EQ(setters("POST", target), "narrow wide ") << target;
  }
  EXPECT_EQ(setters("GET", "/v1"), "wide wide ");
}

TEST(HeaderRules, APathThatMayLeaveThePrefixIsNotUnderIt) {
  for (const char* target : {"/v10", "/V1", "/v1/../x", "/v1/%2E%2e/x", "/v1/..%2fx", "/v1/..\\x",
                             "/v1/..;/x", "/v1/%252e%252e/x", "/v1/%%32%65%%32%65/x", "/v1/.%09./x",
                             "/v1/%c0%ae%c0%ae/x", "/v1/%u002e%u002e/x"}) {
    EXPECT_EQ(setters("POST", target), "wide wide ") << target;
  }
}

TEST(HeaderRules, OnlyTheirHostAndPortAreInterceptedAndNothingIsOpened) {
  Policy policy = withHeaderRules();
  EXPECT_TRUE(intercepts(policy, "a.test", 443));
  EXPECT_FALSE(intercepts(policy, "a.test", 8443));
  EXPECT_FALSE(intercepts(policy, "x.a.test", 443));
  EXPECT_FALSE(judge(policy, to("11.0.0.1", 443, {"a.test"}, "a.test")).allowed);
  policy.interceptionExemptions = {*NamePattern::parse("*.test")};
  EXPECT_FALSE(intercepts(policy, "a.test", 443));
}

}  // namespace
}  // namespace sandlot::egress
