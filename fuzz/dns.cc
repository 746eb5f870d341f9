// A guest's DNS queries, and resolvers' answers.

#include "base/text.h"
#include "egress/dns_message.h"
#include "target.h"

namespace sandlot::fuzz {
namespace {

namespace dns = egress::dns;

void checkAsQuery(std::string_view bytes) {
  const auto query = dns::parseQuery(bytes);
  if (!query) {
    const std::string complaint = dns::complaintAbout(bytes);
    require(complaint.size() <= bytes.size(), "a complaint is no longer than its cause");
    require(dns::complaintAbout(complaint).empty(), "a complaint draws no complaint");
    return;
  }
  require(dns::parseQuery(dns::encodeQuery(*query)) == query, "what is asked is what was judged");
  const auto refusal = dns::parseAnswer(dns::emptyAnswer(*query, dns::Status::Refused), *query);
  require(refusal && refusal->status == dns::Status::Refused && refusal->addresses.empty(),
          "a refusal answers its query");
}

// The query that these bytes claim to answer.
std::optional<dns::Query> queryAnsweredBy(std::string_view bytes) {
  constexpr std::string_view kOneQuestion("\0\0\0\1\0\0\0\0\0\0", 10);
  if (bytes.size() < 2 + kOneQuestion.size()) return std::nullopt;
  return dns::parseQuery(std::string(bytes).replace(2, kOneQuestion.size(), kOneQuestion));
}

void checkAsAnswer(std::string_view bytes) {
  const dns::Query query = queryAnsweredBy(bytes).value_or(dns::Query{.name = "a.test"});
  const auto answer = dns::parseAnswer(bytes, query);
  if (!answer) return;
  dns::Query other = query;
  ++other.id;
  other.name = lowerCase(query.name);
  require(!dns::parseAnswer(bytes, other), "an answer is for one id");
  const std::string passedOn = dns::readdress(std::string(bytes), other);
  const auto again = dns::parseAnswer(passedOn, other);
  require(passedOn.size() == bytes.size() && again && again->addresses == answer->addresses,
          "an answer that is passed on says the same");
}

void checkDns(std::string_view input) {
  checkAsQuery(input);
  checkAsAnswer(input);
}

Inputs dnsSeeds() {
  using namespace std::string_literals;
  const dns::Query query{.id = 7, .name = "Www.Example.test", .type = dns::kTypeA};
  const auto record = [](uint16_t type, std::string_view data) {
    return "\xC0\x0C" + egress::twoBytes(type) + "\0\1\0\0\0\x3C"s + counted(data);
  };
  std::string answer = dns::emptyAnswer(query, dns::Status::Ok) + record(5, "\1a\xC0\x10") +
                       record(dns::kTypeA, "\xC0\0\2\1"s) +
                       record(dns::kTypeAaaa, std::string(10, '\0') + "\xFF\xFF\x0A\1\2\3");
  answer[7] = 3;  // The number of records.
  return {dns::encodeQuery(query), dns::encodeQuery({1, "a.test", dns::kTypeAaaa, 1232, true}),
          answer};
}

}  // namespace

const Target targets::dns{checkDns, dnsSeeds};

}  // namespace sandlot::fuzz
