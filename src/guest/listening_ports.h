#pragma once

#include "link/file_protocol.h"

namespace sandlot::guest {

// TCP, by rising port. It blocks.
link::ListeningPorts listPorts();

}  // namespace sandlot::guest
