#pragma once

#include "api/api.h"

// What the server tells its operator about itself: a log line for each request, and /metrics.
namespace sandlot::api {

enum class Listener { Management, Data };

// Counts, times and logs the handler's requests.
http::Handler observed(Listener listener, Services services, http::Handler handler);

// The client's X-Request-Id or X-Correlation-Id if that is well formed, or else a new id. Inside
// observed() it is the same each time, and the one in the log.
std::string requestIdOf(const http::Exchange& exchange);

// Gives observed() the request's label, so that it need not route it again. The text must last.
void noteRoute(const http::Exchange& exchange, std::string_view pattern);

// /metrics, /healthz and /readyz, with no key. Counts of all the fleet's records come only from
// processes that serve clients, since they would be the same from each of hundreds of nodes.
http::Handler metricsHandler(Services services, bool servesClients);

}  // namespace sandlot::api
