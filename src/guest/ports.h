#pragma once

#include "guest/dispatcher.h"

namespace sandlot::guest {

// Connections to the guest's own TCP ports, and the list of those that listen.
void servePorts(Dispatcher& dispatcher);

}  // namespace sandlot::guest
