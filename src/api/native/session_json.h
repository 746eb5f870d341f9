#pragma once

#include "control/sessions/sessions.h"

// Sessions on the wire.
namespace sandlot::api::native {

json::object sessionJson(const store::Session& session);
// With the means to attach.
json::object sessionJson(const control::IssuedSession& issued);
json::object commandHandleJson(const control::IssuedSession& issued);

}  // namespace sandlot::api::native
