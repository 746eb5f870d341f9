#pragma once

#include "api/call.h"
#include "api/mcp/inner_exchange.h"

namespace sandlot::api::mcp {

// The native API, as the key of one MCP request. The tools use nothing else, so rights, quotas, the
// audit log and a gateway's relay apply as they do to any client. A refusal throws its error, and
// so does every request once the MCP client has hung up.
class Client {
 public:
  explicit Client(const Call& call) : call_(call) {}

  Task<json::value> get(std::string path) const;
  // Starts an operation, and returns its record once it has succeeded.
  Task<json::value> perform(std::string method, std::string path, json::object body) const;
  // A request to a path beneath a sandbox, which is woken if it is suspended. Returns the body.
  Task<std::string> use(std::string sandboxPath, std::string method, std::string rest,
                        std::string_view body) const;
  // A request to the data plane with a session's token. False if the deadline cut it short.
  Task<bool> stream(http::RequestHead request, std::string_view body, const json::value& session,
                    Deadline deadline, Sink sink) const;
  // For cleaning up: it is sent even after a hang-up, and may fail.
  Task<> tidy(std::string method, std::string path) const;

 private:
  http::RequestHead withCredential(http::RequestHead request, std::string_view token) const;
  http::RequestHead toManagement(std::string method, std::string path) const;
  Task<std::string> fetch(std::string method, std::string path, std::string_view body) const;
  Task<> send(const http::Handler& handler, InnerExchange& exchange) const;

  const Call& call_;
};

// The error in an answer or event of either listener.
Error errorIn(const json::value& body);

}  // namespace sandlot::api::mcp
