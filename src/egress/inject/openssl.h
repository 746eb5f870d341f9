#pragma once

#include <openssl/err.h>

#include <memory>
#include <string>

#include "base/error.h"

namespace sandlot::egress {

template <typename Object>
using Owned = std::unique_ptr<Object, void (*)(Object*)>;

// For OpenSSL calls that no input can make fail.
inline void requireOpenSsl(bool succeeded, const std::string& action) {
  if (succeeded) return;
  const char* reason = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();
  throw Error(Code::Internal, "cannot " + action + ": " + (reason ? reason : "OpenSSL failed"));
}

}  // namespace sandlot::egress
