#pragma once

#include "base/json.h"
#include "http/exchange.h"

namespace sandlot::api {

enum class EmptyBody { Refused, EmptyObject };

// Reads and parses a body of up to `limit` bytes, within the budget for requests and a time that
// grows with `limit`.
Task<json::value> receiveJson(http::Exchange& exchange, size_t limit,
                              EmptyBody empty = EmptyBody::Refused);

// For JSON that is read in another way: these draw on the budget, as it arrives and before it is
// parsed.
void holdForJsonBytes(http::Exchange& exchange, size_t bytes);
void holdForParsing(http::Exchange& exchange, std::string_view text);

}  // namespace sandlot::api
