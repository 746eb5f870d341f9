#pragma once

#include "guest/dispatcher.h"
#include "guest/machine.h"

namespace sandlot::guest {

// Makes the guest's programs trust the authority under which the host intercepts HTTPS.
void serveTrust(Dispatcher& dispatcher, Machine& machine);

// For programs that ignore the system's trust store. Empty until an authority has been installed.
const link::Environment& trustEnvironment();

}  // namespace sandlot::guest
