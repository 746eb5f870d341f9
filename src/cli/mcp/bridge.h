#pragma once

#include "base/json.h"
#include "cli/discovery.h"
#include "http/client.h"

namespace sandlot::cli {

// Sends each line of MCP's stdio transport to a server, and prints the answers as they come.
class McpBridge : public std::enable_shared_from_this<McpBridge> {
 public:
  explicit McpBridge(ServerAddress address);

  Task<> take(std::string line);
  // Says that a line was dropped for its length.
  Task<> refuseLongLine();
  // Until every request has its answer, or the deadline.
  Task<> drain(Deadline deadline);
  void cancelAll();

 private:
  struct Request {
    json::value id;
    http::RequestHead head;
    std::string body;
    std::unique_ptr<http::Call> call;
    bool cancelled = false;

    void cancel();
  };

  static Task<> relay(std::shared_ptr<McpBridge> self, std::shared_ptr<Request> request);
  http::RequestHead headFor(const json::value& message) const;
  Task<json::value> forward(Request& request);
  Task<> emit(json::value message);

  ServerAddress address_;
  http::Client client_;
  std::vector<std::shared_ptr<Request>> pending_;
  Signal answered_;
  Mutex printing_;
};

}  // namespace sandlot::cli
