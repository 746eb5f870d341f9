#pragma once

#include "api/call.h"
#include "api/json_reader.h"

// Reads what E2B's clients send to the control plane.
namespace sandlot::api::e2b {

// E2B's, for a create, a connect and a run that traffic began.
inline constexpr Duration kDefaultTimeout = 300s;

// For a part of E2B that Sandlot does not serve.
Error unsupported(std::string_view what);

// The sandbox that the path names. E2B has no malformed ids, only unknown ones.
std::string sandboxIdOf(const Call& call);
// An absent body counts as {}.
Task<json::value> readBody(const Call& call);
// Empty when the query lacks it.
std::optional<int64_t> readNumber(const Call& call, std::string_view name, int64_t least,
                                  int64_t most);

Duration readTimeout(const Field& timeout);
control::NewSandbox readNewSandbox(const Field& body, Duration defaultTimeout);
// Both sides of each pair are percent-encoded twice.
StringMap readMetadataFilter(std::string_view text);

}  // namespace sandlot::api::e2b
