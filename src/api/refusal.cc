#include "api/refusal.h"

#include <fmt/format.h>

#include "http/message.h"

namespace sandlot::api {
namespace {

int statusOf(Code code) {
  switch (code) {
    case Code::InvalidRequest: return 400;
    case Code::Unauthorized: return 401;
    case Code::Forbidden: return 403;
    case Code::NotFound: return 404;
    case Code::Conflict:
    case Code::IdempotencyConflict: return 409;
    case Code::FailedPrecondition: return 412;
    case Code::QuotaExceeded:
    case Code::RateLimited: return 429;
    case Code::CapacityUnavailable:
    case Code::ServiceUnavailable: return 503;
    default: return 500;
  }
}

}  // namespace

Refusal Refusal::current() {
  try {
    throw;
  } catch (const Refusal& refusal) {
    return refusal;
  } catch (const std::exception&) {
    const Error error = Error::current();
    return {http::isTooLarge(error) ? 413 : statusOf(error.code()), error};
  }
}

Error notSupported(std::string_view what) {
  return {Code::InvalidRequest,
          fmt::format("{} is not supported by this server; /openapi.json describes what is", what)};
}

}  // namespace sandlot::api
