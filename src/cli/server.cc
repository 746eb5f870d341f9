#include "cli/server.h"

#include <unistd.h>

#include <algorithm>

#include "base/descriptor_limit.h"
#include "cli/configuration/fleet.h"
#include "cli/server/roles.h"
#include "http/budget.h"

namespace sandlot::cli {
namespace {

size_t budgetForRequests(const Settings& settings) {
  if (settings.requestsMib) return static_cast<size_t>(*settings.requestsMib) << 20;
  const auto hostBytes = static_cast<size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  return std::max(hostBytes / 8, size_t{2} << 30);
}

}  // namespace

Task<Server*> Server::start(Settings settings) {
  return start(std::move(settings), [](bool /*isWaiting*/) {});
}

Task<Server*> Server::start(Settings settings, std::function<void(bool)> onWaiting) {
  checkRole(settings);
  raiseDescriptorLimit();
  http::Budget::ofRequests().setLimit(budgetForRequests(settings));
  if (settings.isInFleet()) co_return co_await startFleetServer(settings, onWaiting);
  co_return co_await startStandaloneServer(settings);
}

}  // namespace sandlot::cli
