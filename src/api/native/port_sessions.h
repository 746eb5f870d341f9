#pragma once

#include "api/call.h"

namespace sandlot::api::native {

// Serves a WebSocket as one connection to the port of a tcp session.
Task<Reply> serveTcp(const Call& call, store::Session session);

}  // namespace sandlot::api::native
