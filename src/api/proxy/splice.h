#pragma once

#include "base/stream.h"
#include "http/exchange.h"

namespace sandlot::api::proxy {

inline constexpr size_t kBufferBytes = 32 * 1024;

// Carries an upgraded connection's bytes both ways. The end of one direction is passed on, and the
// other may then stay quiet for a few seconds only.
Task<> splice(http::Exchange& exchange, std::shared_ptr<Stream> client,
              std::shared_ptr<Stream> guest);

}  // namespace sandlot::api::proxy
