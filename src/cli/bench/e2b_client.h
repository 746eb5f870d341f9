#pragma once

#include "cli/bench/runner.h"
#include "cli/discovery.h"
#include "http/client.h"

// Requests as E2B's SDKs make them.
namespace sandlot::cli {

struct E2bSandbox {
  std::string id;
  std::string token;
};

// It is denied all outgoing traffic.
Task<E2bSandbox> createForE2b(const ServerAddress& address, std::string templateName);

// Talks to one port of one sandbox. A refusal throws.
class E2bClient {
 public:
  E2bClient(const ServerAddress& address, E2bSandbox sandbox, uint16_t port);

  Task<std::string> post(std::string target, std::string contentType, std::string body);
  Task<> checkHealth();
  // Its scripts go to a login shell.
  Runner runnerAs(std::string user);
  // The file is `content`, so many times over.
  Task<> upload(std::string path, std::string_view content, int times);
  Task<> download(std::string path, OutputSink sink);

 private:
  http::RequestHead requestFor(std::string method, std::string target) const;
  Task<> run(std::string user, std::string script, OutputSink sink);

  E2bSandbox sandbox_;
  uint16_t port_;
  http::Client client_;
};

}  // namespace sandlot::cli
