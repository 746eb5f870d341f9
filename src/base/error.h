#pragma once

#include <cerrno>
#include <exception>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/enum_names.h"

namespace sandlot {

enum class Code {
  InvalidRequest,
  Unauthorized,
  Forbidden,
  NotFound,
  Conflict,
  IdempotencyConflict,
  FailedPrecondition,
  QuotaExceeded,
  RateLimited,
  Internal,
  CapacityUnavailable,
  ServiceUnavailable,
  OperationFailed,
};
inline constexpr auto kCodeNames =
    enumNames<Code>("invalid_request", "unauthorized", "forbidden", "not_found", "conflict",
                    "idempotency_conflict", "failed_precondition", "quota_exceeded", "rate_limited",
                    "internal", "capacity_unavailable", "service_unavailable", "operation_failed");

// A failure that a user may see. The message names the cause and, where there is one, the remedy.
class Error : public std::runtime_error {
 public:
  using Details = std::vector<std::pair<std::string, std::string>>;

  Error(Code code, const std::string& message, int systemError = 0)
      : std::runtime_error(message), code_(code), systemError_(systemError) {}

  // Any exception as an Error. Those of other types become Code::Internal.
  static Error from(const std::exception_ptr& exception);
  static Error current() { return from(std::current_exception()); }

  Error with(std::string key, std::string_view value) const;

  Code code() const { return code_; }
  // The errno behind it, on the host or in the guest, or 0.
  int systemError() const { return systemError_; }
  const Details& details() const { return details_; }
  // Empty when there is no such detail.
  std::string_view detail(std::string_view key) const;

 private:
  Code code_;
  int systemError_;
  Details details_;
};

// Throws "cannot <action>: <reason>". A full disk is Code::CapacityUnavailable.
[[noreturn]] void throwSystemError(std::string_view action, int number = errno);

// Passes a system call's result on, unless it is negative.
template <typename Result>
Result checked(Result result, std::string_view action) {
  if (result < 0) throwSystemError(action);
  return result;
}

}  // namespace sandlot
