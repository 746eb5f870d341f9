#pragma once

#include "base/json.h"
#include "http/exchange.h"

namespace sandlot::api {

enum class EmptyBody { Refused, EmptyObject };

// Reads and parses a body of up to `limit` bytes, within the budget for requests and a time that
// grows with `limit`.
Task<json::value> receiveJson(http::Exchange& exchange, size_t limit,
                              EmptyBody empty = EmptyBody::Refused);

// About the memory that a request needs for this much JSON, apart from its count of values.
constexpr size_t memoryForJson(size_t bytes) { return 2 * bytes; }

}  // namespace sandlot::api
