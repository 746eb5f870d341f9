#pragma once

#include <functional>

#include "base/async.h"
#include "cli/discovery.h"
#include "cli/settings.h"

namespace sandlot::cli {

// All the parts, wired together.
class Server {
 public:
  // Returns once it listens. A folder that another server holds is Code::Conflict. The server lives
  // until the process ends.
  static Task<Server*> start(Settings settings);
  // A fleet's process may first have to wait for PostgreSQL or S3. `onWaiting` hears when such a
  // wait begins and when it ends; in between, ending the process loses nothing.
  static Task<Server*> start(Settings settings, std::function<void(bool)> onWaiting);

  virtual const ServerAddress& address() const = 0;
  // Returns once a sandbox can be created; throws what prevents that.
  virtual Task<> ready() = 0;
  // Suspends the sandboxes unless the settings keep them running, and stops listening.
  virtual Task<> stop() = 0;
  // Has stop() leave them running, whatever the settings said.
  virtual void keepRunningAtStop() = 0;

 protected:
  ~Server() = default;
};

// Commands that work on this host. Each returns an exit code.
Task<int> serve(Settings settings);
Task<int> prepare(Settings settings);
Task<int> doctor(Settings settings, bool asJson);
}  // namespace sandlot::cli
