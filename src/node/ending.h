#pragma once

#include <string>

#include "store/states.h"

namespace sandlot::node {

// Why a VM ended without being asked to.
struct Ending {
  store::State state;
  std::string reason;
  std::string message;
};

// The guest's kernel announces its own end on the console, which every VMM has. A guest that lies
// here misdescribes only itself.
bool announcesHalt(std::string_view console);

// `how` is what Process::wait() said.
Ending endingOf(std::string_view console, std::string_view how);

// The last lines, quoted for a message.
std::string lastWords(std::string_view console);

}  // namespace sandlot::node
