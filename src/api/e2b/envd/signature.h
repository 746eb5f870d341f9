#pragma once

#include "base/time.h"
#include "http/url.h"

namespace sandlot::api::e2b::envd {

// The signature in a URL of /files, which stands in for the sandbox's token.
class Signature {
 public:
  // Empty if the URL has none.
  static std::optional<Signature> of(std::string_view method, const http::Target& target);

  bool isMadeWith(std::string_view token) const;
  // An expiry that is no number has passed.
  bool hasExpired(Time time) const;

 private:
  std::string value_;
  std::string subject_;  // "path:operation:user"
  std::optional<std::string> expiry_;
};

}  // namespace sandlot::api::e2b::envd
