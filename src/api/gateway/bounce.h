#pragma once

#include "http/exchange.h"

namespace sandlot::api::gateway {

// Call it with every failure that is about to be answered. If the sandbox has moved on since a
// gateway sent the request here, the answer is withheld, and the gateway tries the new owner.
void bounceIfMoved(http::Exchange& exchange, const Error& failure);

}  // namespace sandlot::api::gateway
