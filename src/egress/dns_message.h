#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "egress/policy/address.h"

// DNS on the wire, as far as a forwarder needs it (RFC 1035 and 6891).
namespace sandlot::egress::dns {

inline constexpr uint16_t kTypeA = 1;
inline constexpr uint16_t kTypeAaaa = 28;

enum class Status : uint8_t { Ok = 0, Malformed = 1, Failure = 2, NoSuchName = 3, Refused = 5 };

struct Query {
  uint16_t id = 0;
  std::string name;  // As it was spelled, with dots between its labels. No label holds a dot.
  uint16_t type = 0;
  uint16_t udpSize = 0;  // What its sender can take, by EDNS; 0 without that.
  bool wantsSignatures = false;

  bool operator==(const Query&) const = default;
};

// Empty unless it is one ordinary question of the class IN.
std::optional<Query> parseQuery(std::string_view bytes);
std::string encodeQuery(const Query& query);
// An answer without records.
std::string emptyAnswer(const Query& query, Status status);
// The answer to bytes that parseQuery() refused. Empty if they deserve none.
std::string complaintAbout(std::string_view bytes);

struct Answer {
  Status status = Status::Ok;
  std::vector<Address> addresses;
};

// Empty unless the bytes answer that query.
std::optional<Answer> parseAnswer(std::string_view bytes, const Query& query);
// Gives an answer that parseAnswer() took the id and spelling of another query for the same name.
std::string readdress(std::string answer, const Query& query);

}  // namespace sandlot::egress::dns
