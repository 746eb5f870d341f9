#pragma once

#include <exception>

#include "guest/loop.h"

namespace sandlot::guest {

// Runs `work` on another thread, and then `done` on the loop, with what `work` threw, if anything.
// Both are destroyed on the loop.
void offload(Action work, std::function<void(std::exception_ptr)> done);

}  // namespace sandlot::guest
