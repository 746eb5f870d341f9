#pragma once

#include "guest/machine.h"

// Each adds its methods, and the state that they share, to the dispatcher.
namespace sandlot::guest {

void serveNames(Dispatcher& dispatcher, const Machine& machine);
void serveReading(Dispatcher& dispatcher, const Machine& machine);
void serveUploads(Dispatcher& dispatcher, const Machine& machine);
void serveWatchers(Dispatcher& dispatcher, const Machine& machine);
void serveChanges(Dispatcher& dispatcher, const Machine& machine);

}  // namespace sandlot::guest
