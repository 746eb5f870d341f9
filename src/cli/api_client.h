#pragma once

#include "base/json.h"
#include "cli/configuration.h"
#include "cli/server.h"
#include "http/websocket.h"

namespace sandlot::cli {

// The server on a data folder that a flag names, or else the one that the environment names, that
// of the saved login, or the one on the default folder. It blocks.
std::optional<ServerAddress> chooseServer(const ServerFlags& flags);
// Says that none runs on that folder.
Error noServer(const fs::path& dataDir);

// A client of the native API. Paths are given without "/v1", unless they begin with
// "/admin/" or "/auth/". A refusal throws the server's error.
class ApiClient {
 public:
  explicit ApiClient(ServerAddress address);
  // To chooseServer(), or it throws.
  static std::shared_ptr<ApiClient> connect(const ServerFlags& flags);

  const std::string& url() const { return address_.url; }

  Task<std::string> download(std::string path);
  Task<json::value> get(std::string path);
  Task<json::value> send(std::string method, std::string path, json::value body = nullptr);
  // Sends a request that starts an operation, and returns the operation once it has succeeded.
  Task<json::value> perform(std::string method, std::string path, json::value body = nullptr);
  // The same for the answer to one that was sent already.
  Task<json::value> awaitOperation(json::value accepted);

  // A request whose body and answer are streamed. The body is chunked if it has no length.
  Task<std::unique_ptr<http::Call>> start(std::string method, std::string path,
                                          std::optional<uint64_t> bodyLength);
  // A GET for server-sent events, from after the one with that id unless it is empty.
  Task<std::unique_ptr<http::Call>> startEvents(std::string path, std::string lastEventId);
  Task<http::ResponseHead> awaitSuccess(http::Call& call) const;

  // All pages. The filter is empty, or encoded parameters that each begin with "&".
  Task<json::array> listAll(std::string path, std::string filter = "");
  Task<json::array> listSandboxes(std::string filter = "");
  // The id of the one sandbox with that id, name, or start of an id, tried in this order.
  Task<std::string> findSandbox(std::string reference);

  // Opens the WebSocket of a session that was just created.
  Task<std::shared_ptr<http::WebSocket>> attach(json::value session);

 private:
  http::RequestHead requestFor(std::string method, const std::string& path) const;
  Task<std::string> fetch(std::string method, std::string path, json::value body, bool wait);

  ServerAddress address_;
  std::string prefix_;
  http::Client client_;
};

// The error in an answer or event of either listener.
Error errorFrom(const json::value& body);

}  // namespace sandlot::cli
