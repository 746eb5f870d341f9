#pragma once

#include <functional>

#include "image/release.h"
#include "link/host/agent.h"

namespace sandlot::node {

struct StartOptions {
  std::function<void(std::string line)> log;  // May be empty.
  Duration patience = 10min;                  // For the ready command to succeed.
  Duration blindWait = 20s;                   // If there is no ready command.
};

// Starts the release's start command, leaves it running, and waits until the release is ready. If
// the command fails or the patience ends, throws Code::FailedPrecondition with the last output.
Task<> startServers(link::Agent agent, image::Release release, StartOptions options);

}  // namespace sandlot::node
