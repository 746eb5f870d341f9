#pragma once

#include <cstdint>
#include <string>

#include "api/gateway/subject.h"

namespace sandlot::api::gateway {

// A node's answer to a request that is not its own has this header, with the envelope's receipt.
inline constexpr std::string_view kBounceHeader = "Sandlot-Bounce";

// What a gateway tells a node of a request that it relays. It travels as one header.
struct Envelope {
  Plane plane = Plane::Management;
  std::string nodeId;     // Another node may have the address by now.
  std::string sandboxId;  // Empty if the request is about none.
  int64_t epoch = 0;
  http::Endpoint client;
  bool secure = false;
  std::string domain;
  // Guests write answers too. None of them learns this, so none can pass its own off as a bounce.
  std::string receipt;

  // In place of any header of that name.
  void putInto(http::Headers& headers) const;
  // Removes the header. Code::InvalidRequest if there is none that this version can read.
  static Envelope takeFrom(http::Headers& headers);
};

}  // namespace sandlot::api::gateway
