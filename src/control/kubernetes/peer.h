#pragma once

#include <stop_token>

#include "base/json.h"
#include "http/client.h"

namespace sandlot::control::kubernetes {

struct Request {
  std::string method = "GET";
  std::string target;
  json::value body;  // Null: none.
  Duration patience = 30s;
  std::string prefer;
};

// A server that speaks JSON and takes a bearer token: Kubernetes' API server, or this gateway.
//
// A refusal is an Error with the server's message, and the HTTP status as the detail "status". All
// that another try may cure is Code::ServiceUnavailable, as is a request that `stop` has ended.
class Peer {
 public:
  struct Access {
    http::Url url;
    bool checksCertificate = true;
    fs::path caFile;     // Empty: the system's. It is read for each connection.
    fs::path tokenFile;  // It is read for each request, since Kubernetes replaces it.
    std::string token;   // If there is no such file.
  };
  using LineReader = std::function<void(std::string_view)>;

  explicit Peer(Access access);

  Task<json::value> send(Request request, std::stop_token stop);
  Task<json::value> get(std::string target, std::stop_token stop);
  // Passes on each line of the answer as it comes. What `reader` throws ends the request.
  Task<> follow(Request request, LineReader reader, std::stop_token stop);

 private:
  Task<std::string> exchange(Request request, LineReader reader, std::stop_token stop);
  Task<http::RequestHead> headOf(const Request& request);
  void connectAnew();

  Access access_;
  std::shared_ptr<http::Client> client_;
};

// The Error for that answer.
Error refusal(int64_t status, std::string_view message);

// What is at a JSON pointer such as "/metadata/name". If nothing of that type is, "" or 0.
std::string textAt(const json::value& object, std::string_view pointer);
int64_t numberAt(const json::value& object, std::string_view pointer);
// Null if nothing is.
const json::value& valueAt(const json::value& object, std::string_view pointer);

}  // namespace sandlot::control::kubernetes
