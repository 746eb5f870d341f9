#pragma once

namespace sandlot::api {

// Logs every route of both listeners, at the debug level. The access test is generated from these
// lines, so a new router belongs here.
void logRoutes();

}  // namespace sandlot::api
