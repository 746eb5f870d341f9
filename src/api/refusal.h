#pragma once

#include "base/error.h"

namespace sandlot::api {

// An invalid request whose HTTP status says more than 400 would.
class Refusal : public Error {
 public:
  Refusal(int status, const Error& error) : Error(error), status_(status) {}
  Refusal(int status, const std::string& message)
      : Refusal(status, Error(Code::InvalidRequest, message)) {}

  // The exception being handled, with the status that it calls for.
  static Refusal current();

  int status() const { return status_; }

 private:
  int status_;
};

// For a part of a contract that Sandlot does not serve.
Error notSupported(std::string_view what);

}  // namespace sandlot::api
