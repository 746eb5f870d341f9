#pragma once

#include <libpq-fe.h>

#include <memory>
#include <stdexcept>

#include "store/postgres.h"

namespace sandlot::store::postgres {

// A connection could not be made, or has broken. The text is for operators, not for clients.
struct Unreachable : std::runtime_error {
  // libpq's lines become one.
  explicit Unreachable(std::string_view reason, bool silent = false);

  bool isSilent;  // It took a time-out to find that out.
};

using Handle = std::unique_ptr<PGconn, decltype(&PQfinish)>;

// Where the server is, and how to log in. All of it blocks, for a few seconds at most.
class Address {
 public:
  // A malformed URL is Code::InvalidRequest.
  explicit Address(PostgresOptions options);

  // Reads the password anew, so that it can be changed. Throws Unreachable.
  Handle connect() const;
  PGPing ping() const;

 private:
  template <typename Call>
  auto withParameters(const std::string& password, Call call) const;

  PostgresOptions options_;
};

}  // namespace sandlot::store::postgres
