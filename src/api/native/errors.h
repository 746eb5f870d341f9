#pragma once

#include "api/call.h"
#include "api/refusal.h"

namespace sandlot::api::native {

// The management API's flat error and the data plane's nested one. Both set the headers that go
// with it.
Reply managementFailure(http::Exchange& exchange, const Refusal& refusal,
                        const std::string& requestId);
Reply dataPlaneFailure(http::Exchange& exchange, const Refusal& refusal);

// For an attach token that a request lacks, or has in the wrong place.
Error tokenMissing();
Error tokenInQuery();

// {code, message, retryable, details}
json::object errorFields(std::string_view code, const Error& error);

}  // namespace sandlot::api::native
