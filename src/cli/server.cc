#include "cli/server.h"

#include <sys/resource.h>

#include "cli/configuration/fleet.h"
#include "cli/server/roles.h"

namespace sandlot::cli {
namespace {

void raiseDescriptorLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

Task<Server*> Server::start(Settings settings) {
  return start(std::move(settings), [](bool /*isWaiting*/) {});
}

Task<Server*> Server::start(Settings settings, std::function<void(bool)> onWaiting) {
  checkRole(settings);
  raiseDescriptorLimit();
  if (settings.isInFleet()) co_return co_await startFleetServer(settings, onWaiting);
  co_return co_await startStandaloneServer(settings);
}

}  // namespace sandlot::cli
