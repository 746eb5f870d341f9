#pragma once

#include "guest/dispatcher.h"

namespace sandlot::guest {

// Gives the guest its interface and its name server. If that fails, it has no network.
void serveNetwork(Dispatcher& dispatcher);

}  // namespace sandlot::guest
