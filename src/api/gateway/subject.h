#pragma once

#include <string>
#include <string_view>

#include "base/enum_names.h"
#include "http/message.h"
#include "http/url.h"

namespace sandlot::api::gateway {

// The listener that a client's request came to.
enum class Plane { Management, Data };
inline constexpr auto kPlaneNames = enumNames<Plane>("management", "data");

// What a request is about, as far as its head tells.
struct Subject {
  enum class Kind { Other, Sandbox, Operation, Session, SignedUrl };

  Kind kind = Kind::Other;
  std::string id;            // Of the sandbox, operation or session, in the native form.
  bool isE2b = false;        // A failure must be in that API's form.
  bool readsRecord = false;  // The database can answer it, if less freshly than the owner.
};

// What is malformed is Kind::Other, since any process can refuse it.
Subject subjectOf(Plane plane, const http::RequestHead& request, const http::Target& target,
                  std::string_view domain);

}  // namespace sandlot::api::gateway
