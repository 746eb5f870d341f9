#pragma once

#include "http/message.h"

// Where a request for a guest's port may carry Sandlot's tokens.
namespace sandlot::api::proxy {

inline constexpr std::string_view kTrafficTokenHeader = "E2b-Traffic-Access-Token";

// These are empty unless there is a well-formed attach token: other credentials are the guest's.
std::string_view attachTokenIn(const http::Headers& headers);
std::string_view attachTokenInSubprotocols(const http::Headers& headers);

// Leaves what is meant for the guest, even where it shares a header with a token.
http::Headers withoutTokens(const http::Headers& headers, std::string_view envdToken);

}  // namespace sandlot::api::proxy
