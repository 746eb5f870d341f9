#include "api/gateway/subject.h"

#include <gtest/gtest.h>

#include "api/gateway/envelope.h"
#include "api/gateway/recent.h"

namespace sandlot::api::gateway {
namespace {

const std::string kUuid = "01234567-89ab-7def-8123-456789abcdef";
const std::string kSandbox = "sbx_" + kUuid;
const std::string kE2bId = "0123456789ab7def8123456789abcdef";

// As in "sandbox sbx_... e2b record".
std::string classify(Plane plane, const std::string& method, const std::string& target,
                     const std::vector<http::Headers::Field>& headers = {}) {
  constexpr auto kKinds =
      enumNames<Subject::Kind>("other", "sandbox", "operation", "session", "signed");
  http::RequestHead request{method, target, {}};
  for (const auto& [name, value] : headers) request.headers.add(name, value);
  const Subject subject = subjectOf(plane, request, http::Target::parse(target), "example.test:80");
  return std::string(kKinds[subject.kind]) + (subject.id.empty() ? "" : " " + subject.id) +
         (subject.isE2b ? " e2b" : "") + (subject.readsRecord ? " record" : "");
}

TEST(Subject, OfManagementRequests) {
  const std::string sandbox = "sandbox " + kSandbox;
  const std::array<std::string, 3> cases[] = {
      {"GET", "/v1/sandboxes/" + kSandbox, sandbox + " record"},
      {"HEAD", "/api/v1/sandboxes/" + kSandbox + "?a=b", sandbox + " record"},
      {"DELETE", "/v1/sandboxes/" + kSandbox, sandbox},
      {"POST", "/v1/sandboxes/" + kSandbox + ":exec", sandbox},
      {"POST", "/v1/sandboxes/" + kSandbox + "%3Apause", sandbox},
      {"GET", "/v1/sandboxes/" + kSandbox + "/files?path=/a", sandbox},
      {"POST", "/admin/api/v1/sandboxes/" + kSandbox + ":force-stop", sandbox},
      {"GET", "/v1/operations/op_" + kUuid + "/events", "operation op_" + kUuid + " record"},
      {"GET", "/sandboxes/" + kE2bId, sandbox + " e2b record"},
      {"GET", "/sandboxes/" + kE2bId + "/metrics", sandbox + " e2b"},
      {"POST", "/v2/sandboxes/" + kE2bId + "/connect", sandbox + " e2b"},
      {"POST", "/v1/sandboxes/" + kSandbox + ":recover", "other"},
      {"OPTIONS", "/v1/sandboxes/" + kSandbox, "other"},
      {"POST", "/v1/sandboxes", "other"},
      {"GET", "/v1/sandboxes/sbx_1", "other"},
      {"GET", "/v1/secrets/" + kSandbox, "other"},
      {"GET", "/v1/sessions/proc_" + kUuid + "/events", "other"},
      {"GET", "/sandboxes/metrics", "other e2b"},
      {"POST", "/v3/templates", "other e2b"}};
  for (const auto& [method, target, expected] : cases) {
    EXPECT_EQ(classify(Plane::Management, method, target), expected) << method << " " << target;
  }
}

TEST(Subject, OfDataPlaneRequestsByPath) {
  const std::string session = "proc_" + kUuid;
  const std::array<std::string, 3> cases[] = {
      {"GET", "/v1/sessions/" + session + "/events", "session " + session},
      {"OPTIONS", "/api/v1/sessions/" + session + "/proxy/a", "session " + session},
      {"POST", "/files?path=a&signature=v1_x", "signed e2b"},
      {"OPTIONS", "/files?path=a&signature=v1_x", "other e2b"},
      {"GET", "/v1/sessions/nonsense/events", "other"},
      {"GET", "/v1/sessions", "other"},
      {"GET", "/v1/sandboxes/" + kSandbox, "other"},
      {"GET", "/", "other"}};
  for (const auto& [method, target, expected] : cases) {
    EXPECT_EQ(classify(Plane::Data, method, target), expected) << method << " " << target;
  }
}

TEST(Subject, HeadersAndHostComeBeforeThePath) {
  const std::string path = "/v1/sessions/proc_" + kUuid + "/events";
  const std::string sandbox = "sandbox " + kSandbox + " e2b";
  const auto with = [&](const std::vector<http::Headers::Field>& headers) {
    return classify(Plane::Data, "GET", path, headers);
  };
  EXPECT_EQ(with({{"Host", "3000-" + kE2bId + ".example.test:80"}}), sandbox);
  EXPECT_EQ(with({{"E2b-Sandbox-Id", kE2bId}, {"E2b-Sandbox-Port", "49983"}}), sandbox);
  EXPECT_EQ(with({{"Host", "3000-nobody.example.test"}}), "other e2b");
  EXPECT_EQ(with({{"E2b-Sandbox-Id", kE2bId}, {"E2b-Sandbox-Port", "x"}}), "other");
}

TEST(Envelope, ReplacesWhatAClientSent) {
  http::Headers headers;
  headers.add("sandlot-envelope", "forged");
  headers.add("Sandlot-Envelope", "forged again");
  const Envelope sent{.plane = Plane::Data,
                      .nodeId = "node_1",
                      .sandboxId = kSandbox,
                      .epoch = 7,
                      .client = {"::1", 4000},
                      .secure = true,
                      .domain = "example.test:443",
                      .receipt = "r"};
  sent.putInto(headers);
  const Envelope taken = Envelope::takeFrom(headers);
  EXPECT_EQ(taken.plane, Plane::Data);
  EXPECT_EQ(taken.epoch, 7);
  EXPECT_EQ(taken.client.text(), "[::1]:4000");
  EXPECT_TRUE(taken.secure);
  EXPECT_EQ(taken.domain, "example.test:443");
  EXPECT_EQ(headers.begin(), headers.end());
  EXPECT_THROW(Envelope::takeFrom(headers), Error);
}

TEST(Recent, ForgetsWhatWasUsedLongestAgo) {
  Recent<int> recent(2);
  recent.put("a", 1);
  recent.put("b", 2);
  EXPECT_EQ(recent.find("a"), 1);
  recent.put("c", 3);
  recent.put("c", 4);
  EXPECT_EQ(recent.find("b"), std::nullopt);
  EXPECT_EQ(recent.find("c"), 4);
  EXPECT_EQ(recent.newestKeys(5), (std::vector<std::string>{"c", "a"}));
}

}  // namespace
}  // namespace sandlot::api::gateway
