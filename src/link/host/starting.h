#pragma once

#include "link/host/agent.h"

namespace sandlot::link {

struct Started {
  uint32_t pid = 0;
  std::unique_ptr<OutputReader> output;
};

// Agent::start() and then readOutput() from the beginning, in one trip to the guest.
Task<Started> startAndRead(Agent agent, Command command, std::string readerName);
// The same with readUndeliveredOutput().
Task<Started> startAndReadUndelivered(Agent agent, Command command);

}  // namespace sandlot::link
