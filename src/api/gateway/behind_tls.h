#pragma once

#include "http/server.h"

namespace sandlot::api::gateway {

// For a listener whose clients use TLS to a balancer in front of it: the handler sees it as secure.
http::Handler behindTls(http::Handler handler);

}  // namespace sandlot::api::gateway
