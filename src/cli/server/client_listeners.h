#pragma once

#include "cli/discovery.h"
#include "cli/settings.h"
#include "http/server.h"

namespace sandlot::cli {

// The management listener and the data plane's.
class ClientListeners {
 public:
  // Fills in the URLs and the domain that clients are to use.
  Task<> start(const Settings& settings, http::Handler management, http::Handler data,
               ServerAddress& address);
  Task<> stop(Duration grace);

 private:
  std::unique_ptr<http::Server> management_;
  std::unique_ptr<http::Server> dataPlane_;
};

}  // namespace sandlot::cli
