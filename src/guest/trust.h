#pragma once

#include "guest/dispatcher.h"
#include "guest/machine.h"

namespace sandlot::guest {

// Makes the guest's programs trust the authority under which the host intercepts HTTPS.
void serveTrust(Dispatcher& dispatcher, Machine& machine);

}  // namespace sandlot::guest
