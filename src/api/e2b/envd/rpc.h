#pragma once

// The Connect protocol, with its JSON codec.

#include <span>

#include "api/e2b/destination.h"
#include "api/json_reader.h"

namespace sandlot::api::e2b::envd {

inline constexpr size_t kMessageLimit = 32 << 20;
// For an answer that lists what a guest holds.
inline constexpr size_t kAnswerLimit = 64 << 20;

// The sandbox, and whom the request acts as.
struct Guest {
  link::Agent agent;
  std::string user;                        // Empty: the default.
  std::shared_ptr<http::Holding> holding;  // An RPC's. Its handler may outlive the exchange.
};

class RpcStream;

// It takes the request's message and gives the answer's JSON. It runs on for a while after the
// client has stopped waiting.
using UnaryHandler = Task<std::string> (*)(Guest, json::value);
using StreamHandler = Task<> (*)(const Guest&, RpcStream&);

struct Method {
  std::string_view name;
  UnaryHandler unary = nullptr;
  StreamHandler stream = nullptr;
};

std::span<const Method> processMethods();
std::span<const Method> filesystemMethods();

// Answers failures in Connect's way, except that it throws once the sandbox no longer runs.
Task<Reply> serveRpc(std::span<const Method> methods, std::string_view name,
                     http::Exchange& exchange, link::Agent agent);

// A failure with a code that Connect has and sandlot::Code has not, such as "data_loss".
Error rpcError(std::string_view code, const std::string& message);
Error deadlineExceeded();
// Connect's {code, message}.
json::object toRpcJson(const Error& error);
// From Connect-Timeout-Ms, counted from now.
Deadline deadlineOf(const http::Exchange& exchange);

// E2B has its own words for an unknown user. Other failures stay as they are.
Error nameUnknownUser(const Error& error, std::string_view user);

// Protobuf's JSON leaves out a zero, and may quote a number.
uint32_t numberOrZero(const Field& field, uint32_t most = UINT32_MAX);

// Adds an item to the JSON array at the end of `answer`, which is not yet closed.
void appendItem(std::string& answer, const json::object& item);

}  // namespace sandlot::api::e2b::envd
