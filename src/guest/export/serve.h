#pragma once

#include "base/fd.h"
#include "guest/dispatcher.h"

// What builds ask of the agent, so that an image needs no shell and no tar.
namespace sandlot::guest::tree {

// `disk` is the root of the writable disk.
void serve(Dispatcher& dispatcher, Fd disk);

}  // namespace sandlot::guest::tree
