#pragma once

#include "http/exchange.h"

namespace sandlot::api::gateway {

// If the sandbox has moved on since a gateway sent the request here, the failure's answer is
// withheld, and the gateway tries the new owner.
void bounceIfMoved(http::Exchange& exchange, const Error& failure);

}  // namespace sandlot::api::gateway
